sources:
  bank: {folder: inbox, done: done, subject: xml.bank}

tables:
  customers: {csv: customers.csv, every: 1s}

sinks:
  pager: {from: overlimit, webhook: "${PAGER_URL}"}
  audit: {from: [overlimit, settled], sql: "sqlite:audit.db", members: true}
