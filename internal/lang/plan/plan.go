// Package plan is the checked form of a subscription, which the engine runs.
//
// A Plan is immutable and holds none of its subscription's ordinary constants:
// those are parameters, so subscriptions that differ only in them share one Plan.
package plan

import (
	"time"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Subscription is a Plan with a name and its own constants.
type Subscription struct {
	Name string
	// Text stands alone: it holds the declarations that the query needs.
	Text string
	Plan *Plan
	// Params are the constants, by Param. Text among them is in NFC.
	Params []value.Value
}

// Param is the index of a constant in Subscription.Params.
type Param int32

// NoParam marks an absent constant.
const NoParam Param = -1

// Pos is a place in the text that a Plan was compiled from, counted from 1.
type Pos struct{ Line, Column int32 }

// Plan is what a subscription does, apart from its constants.
type Plan struct {
	// Shape is equal for two plans only if either can stand in for the other.
	Shape string
	// Vars describes each column of a row, including block variables and those of subqueries.
	Vars   []Variable
	Blocks []*Block
	// Root is never nil: with no composite it is the one block, or the blocks joined by AND.
	Root *Node
	// PerDocument gives one detection for each document and set of By values.
	PerDocument bool
	// DocumentTime is set when the blocks have AT. Late then has its default filled in.
	DocumentTime bool
	Late         time.Duration
	// HasZone is set by ZONE, whose zone each expression holds.
	HasZone bool
	By      []Var
	// Final are the predicates with start() or finish(), tested on each row of a finished detection.
	Final  []*Expr
	Having *Expr
	// OncePer is zero when absent. OnceBy are the BY variables or, with none, the keys of Root.
	OncePer time.Duration
	OnceBy  []Var
	Order   []OrderKey
	// Limit is how many of the sorted rows to keep, or zero for all.
	Limit    int
	Priority int
	// Outputs is never empty: with none written it holds the default.
	Outputs []*Output
	// Tables names, in order and once each, the tables that blocks and subqueries read.
	Tables []string
}

// Var is the index of a variable in Plan.Vars, and of its cell in a row.
type Var int32

// NoVar marks an absent variable.
const NoVar Var = -1

// Variable describes one column.
type Variable struct {
	// Name has its $ or #. It is empty for a column that the compiler made up.
	Name  string
	Key   bool
	Needs Need
	// KeptNeeds are those of Needs that last once its block has matched.
	KeptNeeds Need
}

// Need says what the uses of a variable, or of a block's members, must be able to reach.
type Need uint8

// A variable with no Need is only told apart by its node.
const (
	// NeedValue: its text is read, compared, joined on or grouped by.
	NeedValue Need = 1 << iota
	// NeedCopy: it is written as the content of a template, or merged.
	NeedCopy
	// NeedSearch: a pattern reads it with IN $v.
	NeedSearch
	// NeedDocument: it is read at its place in its document, as by xpath(), so everything around it matters.
	NeedDocument
	// NeedEnvelope: its interval, time of receipt, subject or headers are read.
	NeedEnvelope
	// NeedBytes: its document is forwarded.
	NeedBytes
)

// OrderKey is one term of ORDER-BY.
type OrderKey struct {
	Expr       *Expr
	Descending bool
}
