package wire

import "time"

// ReplayTimeout is how long a server may work on a request that replays its log.
const ReplayTimeout = 10 * time.Minute
