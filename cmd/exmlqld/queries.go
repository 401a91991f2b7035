package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
)

// stdinQuery stands for the file of a query on standard input, and so names an unnamed one.
const stdinQuery = "stdin" + queryExtension

func queryFileName(path string) string {
	if path == stdinArgument {
		return stdinQuery
	}
	return path
}

func newCompiler(limits core.Limits) *exmlql.Compiler {
	return &exmlql.Compiler{MaxBytes: limits.QueryBytes, MaxDepth: limits.QueryDepth}
}

// compileQueries reads the subscriptions in files and folders. It prints the mistakes of all of them before it fails.
func compileQueries(command *cobra.Command, args []string, limits core.Limits) ([]*exmlql.Subscription, error) {
	files, err := findQueries(args)
	if err != nil {
		return nil, err
	}
	compiler := newCompiler(limits)
	var all []*exmlql.Subscription
	var failure error
	fileOf := map[string]string{}
	for _, file := range files {
		text, err := readFile(file, command.InOrStdin())
		if err != nil {
			return nil, err
		}
		subscriptions, err := compiler.Parse(queryFileName(file), text)
		if err != nil {
			command.PrintErrln(err)
			failure = errReported
		}
		for _, subscription := range subscriptions {
			if other, taken := fileOf[subscription.Name()]; taken {
				return nil, fmt.Errorf("%s and %s both have a subscription called %s; rename one", other, file, subscription.Name())
			}
			fileOf[subscription.Name()] = file
		}
		all = append(all, subscriptions...)
	}
	return all, failure
}

// printWarnings tells of what is legal but seldom meant, and returns how many there are.
func printWarnings(command *cobra.Command, subscriptions []*exmlql.Subscription) (n int) {
	for _, subscription := range subscriptions {
		for _, warning := range subscription.Warnings() {
			command.PrintErrln(warning)
			n++
		}
	}
	return n
}
