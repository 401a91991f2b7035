package wire

// The API of the catalog. A name follows each but the list.
const (
	CatalogList   = APIPrefix + "catalog.list"
	CatalogGet    = APIPrefix + "catalog.get"
	CatalogPlan   = APIPrefix + "catalog.plan"
	CatalogPut    = APIPrefix + "catalog.put"
	CatalogLabel  = APIPrefix + "catalog.label"
	CatalogDelete = APIPrefix + "catalog.delete"
)

// CatalogTable holds the declared services and the labels, so that they are logged, snapshotted and backed up as any table is.
const CatalogTable = "_catalog"

// The keys of CatalogTable are one of these and a name.
const (
	ServiceKey = "service-"
	LabelsKey  = "labels-"
)
