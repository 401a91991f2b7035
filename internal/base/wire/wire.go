// Package wire names the streams, subjects and headers that a server shares with its
// clients and with its own past. Users script against them, and they are stored, so none may change.
package wire

// The streams.
const (
	LogStream   = "EXMLQL_LOG"   // documents, commands and ticks
	OutStream   = "EXMLQL_OUT"   // results and asides
	StateStream = "EXMLQL_STATE" // snapshots and positions
	NodeStream  = "EXMLQL_NODES" // the leases of a cluster's nodes
)

// The beginnings of subjects.
const (
	Root            = "exmlql."
	OutPrefix       = Root + "out."
	AsidePrefix     = Root + "aside."
	APIPrefix       = Root + "api."
	LogPrefix       = Root + "log."       // the server's own records in the log
	StatePrefix     = Root + "state."     // followed by the partition
	CommitPrefix    = Root + "commit."    // followed by the partition, in the out stream
	NodePrefix      = Root + "node."      // followed by the node's name
	PartitionPrefix = Root + "partition." // questions from one node to another
	InboxPrefix     = Root + "inbox"      // replies to the server, which no client should be granted
)

// The API. A name follows each of put, get and delete, and a table's name may be followed by a key.
const (
	SubPut      = APIPrefix + "sub.put"
	SubGet      = APIPrefix + "sub.get"
	SubDelete   = APIPrefix + "sub.delete"
	SubPriority = APIPrefix + "sub.priority"
	SubList     = APIPrefix + "sub.list"
	SubCold     = APIPrefix + "sub.cold"
	SubWarm     = APIPrefix + "sub.warm"
	SubExplain  = APIPrefix + "sub.explain"
	SubPending  = APIPrefix + "sub.pending"
	SubBacktest = APIPrefix + "sub.backtest"
	LogExport   = APIPrefix + "log.export"
	TablePut    = APIPrefix + "table.put"
	TableGet    = APIPrefix + "table.get"
	TableDelete = APIPrefix + "table.delete"
	TableList   = APIPrefix + "table.list"
	Status      = APIPrefix + "status"
)

// Headers of documents, results and asides.
const (
	ContentType  = "Content-Type"
	Subscription = "Exmlql-Subscription"
	Start        = "Exmlql-Start"
	Finish       = "Exmlql-Finish"
	// Clock is the arrival clock at the log entry that caused a message. It is left out when it equals Finish.
	Clock = "Exmlql-Clock"
	// Cursor is a message's watermark, for recovery. It is left out when it equals the cause.
	Cursor      = "Exmlql-Cursor"
	Members     = "Exmlql-Members"
	MemberCount = "Exmlql-Member-Count"
	Faults      = "Exmlql-Faults" // how many unreadable values a result's aggregates skipped

	Error    = "Exmlql-Error"
	Sequence = "Exmlql-Sequence"
	Subject  = "Exmlql-Subject"
	Line     = "Exmlql-Line"
	Column   = "Exmlql-Column"
	// Size is the length of a document whose bytes were cut to fit in its aside.
	Size = "Exmlql-Size"
)

// Format marks what the server itself stores in the log and the state stream, and gives its version.
// NATS sends acknowledgements wherever a client asks, but never with this header.
const Format = "Exmlql-Format"

// MaxSubjectBytes leaves room for the rest of a NATS protocol line. A longer line ends the connection.
const MaxSubjectBytes = 3800
