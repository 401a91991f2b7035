package wire

import (
	"slices"
	"strings"
)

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

// Overlap reports whether some subject passes both filters.
func Overlap(a, b string) bool {
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(x), len(y)) {
		switch {
		case x[i] == ">" || y[i] == ">":
			return true
		case x[i] != y[i] && x[i] != "*" && y[i] != "*":
			return false
		}
	}
	return len(x) == len(y)
}

// Covers reports whether every subject that passes the narrow filter passes the wide one.
func Covers(wide, narrow string) bool {
	x, y := strings.Split(wide, "."), strings.Split(narrow, ".")
	for i := range min(len(x), len(y)) {
		if x[i] == ">" {
			return true
		}
		if y[i] == ">" || x[i] != "*" && x[i] != y[i] {
			return false
		}
	}
	return len(x) == len(y)
}

// IsClientReply tells the reply subject of a client's own request from that of a message which NATS was made to send, such
// as an acknowledgement, and from one that would have the server publish on its own subjects or on its inputs.
func IsClientReply(reply string, inputs []string) bool {
	if reply == "" || reply[0] == '$' || strings.HasPrefix(reply, Root) && !strings.HasPrefix(reply, InboxPrefix+".") {
		return false
	}
	return !slices.ContainsFunc(inputs, func(input string) bool { return Matches(input, reply) })
}
