package wire

// The API of what was set aside. An aside's ID follows each but the list.
const (
	AsideList  = APIPrefix + "aside.list"
	AsideGet   = APIPrefix + "aside.get"
	AsideRetry = APIPrefix + "aside.retry"
	AsideForce = APIPrefix + "aside.force"
)

const (
	// Partial is "true" in an aside whose subscription has used some of the document.
	Partial = "Exmlql-Partial"
	// Retry names the miss that a retried document makes up for.
	Retry = "Exmlql-Retry"
	// RetryFor names the only subscription that gets it.
	RetryFor = "Exmlql-Retry-For"
)
