package wire

import "strings"

// Matches reports whether a subject passes a filter, in which * stands for one token and > for the rest.
func Matches(filter, subject string) bool {
	for {
		wanted, restOfFilter, filterGoesOn := strings.Cut(filter, ".")
		token, rest, goesOn := strings.Cut(subject, ".")
		switch {
		case wanted == ">":
			return subject != ""
		case wanted != "*" && wanted != token, filterGoesOn != goesOn:
			return false
		case !goesOn:
			return true
		}
		filter, subject = restOfFilter, rest
	}
}
