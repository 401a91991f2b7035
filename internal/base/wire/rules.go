package wire

// The API of rules that are kept in folders. SubSync may be followed by a prefix, SubMore by a token, and the others by a name.
const (
	SubSync     = APIPrefix + "sub.sync"
	SubMore     = APIPrefix + "sub.more"
	SubPause    = APIPrefix + "sub.pause"
	SubResume   = APIPrefix + "sub.resume"
	SubHistory  = APIPrefix + "sub.history"
	SubRollback = APIPrefix + "sub.rollback"
)
