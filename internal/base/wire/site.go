package wire

// The API of a site. A neighbour's name follows SiteForget.
const (
	SiteGet    = APIPrefix + "site.get"
	SiteForget = APIPrefix + "site.forget"
)

const (
	// Site names the site where a document was published.
	Site = "Exmlql-Site"
	// Incomplete names the sites that a result was decided without.
	Incomplete = "Exmlql-Incomplete"
)

// SiteStream takes a site's documents, and what its neighbours send, before they are merged into the log.
const SiteStream = "EXMLQL_SITE"
