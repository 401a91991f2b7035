package wire

// The API of a site. A neighbour's name follows SiteForget.
const (
	SiteGet    = APIPrefix + "site.get"
	SiteForget = APIPrefix + "site.forget"
)

const (
	// Site, on a document, names the site where it was published.
	Site = "Exmlql-Site"
	// Incomplete, on a result, names the sites that it was decided without.
	Incomplete = "Exmlql-Incomplete"
)

// SiteStream takes a site's documents, and what its neighbours send, before they are merged into the log.
const SiteStream = "EXMLQL_SITE"
