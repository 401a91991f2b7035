package wire

// ConnectorList is the API of connectors.
const ConnectorList = APIPrefix + "connector.list"
