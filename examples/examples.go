// Package examples holds the subscriptions and documents that "exmlqld demo" runs.
package examples

import "embed"

// Files has a folder for each example, with its .exmlql files and an input.xml.
//
//go:embed */*.exmlql */input.xml
var Files embed.FS
