package wire

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// With --logs, documents are stored in several document logs, in a pack for each partition that their subjects hash to.
// The log then gets a pack of stubs, which gives each its place in the one order. A document counts only once its stub is stored.
const (
	// Batch holds a token that a pack of stubs shares with its packs of documents. It tells those from others
	// that have taken their sequences after a loss.
	Batch = "Exmlql-Batch"
	// storedIn lists the packs of documents: the node that has stored them, and partition:log:sequence for each.
	storedIn = "Exmlql-Stored-In"

	documentsPrefix = Root + "documents."
)

// DocumentLog names the stream with a number.
func DocumentLog(number int) string { return LogStream + "_" + strconv.Itoa(number) }

// IsDocumentLog tells the names that DocumentLog gives.
func IsDocumentLog(name string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(name, LogStream+"_"))
	return err == nil && name == DocumentLog(number)
}

// DocumentsSubject is that of the packs which a node stores for a partition. Either may be *.
func DocumentsSubject(log int, partition, node string) string {
	return documentsPrefix + strconv.Itoa(log) + "." + partition + "." + node
}

// StoredPack says where a pack of documents is.
type StoredPack struct {
	Partition, Log int
	Sequence       uint64
	Batch, Node    string
}

// Stub names a document by its place in a pack.
type Stub struct {
	Pack  *StoredPack
	Place int
}

// AppendStub appends the data of a stub in a pack.
func AppendStub(data []byte, partition, place int) []byte {
	return binary.AppendUvarint(append(data, byte(partition)), uint64(place))
}

// SetStoredPacks makes a message a pack of stubs.
func SetStoredPacks(header Header, packs []StoredPack) {
	text := []byte(packs[0].Node)
	for _, p := range packs {
		text = fmt.Appendf(text, " %d:%d:%d", p.Partition, p.Log, p.Sequence)
	}
	header.Set(storedIn, string(text))
}

// StoredPacks returns none unless the header is that of a pack of stubs.
func StoredPacks(header Header) (packs []StoredPack) {
	node, list, _ := strings.Cut(header.Get(storedIn), " ")
	for text := range strings.FieldsSeq(list) {
		p := StoredPack{Batch: header.Get(Batch), Node: node}
		if _, err := fmt.Sscanf(text, "%d:%d:%d", &p.Partition, &p.Log, &p.Sequence); err == nil {
			packs = append(packs, p)
		}
	}
	return packs
}

// ReadStubs sets the Stub of each document among the entries of a pack, if that is one of stubs.
func ReadStubs(header Header, entries []Message) {
	if header.Get(storedIn) == "" {
		return
	}
	var byPartition [math.MaxUint8 + 1]*StoredPack
	packs, stubs, nowhere := StoredPacks(header), make([]Stub, len(entries)), new(StoredPack)
	for i := range packs {
		byPartition[byte(packs[i].Partition)] = &packs[i]
	}
	for i := range entries {
		e := &entries[i]
		if strings.HasPrefix(e.Subject, Root) || len(e.Data) == 0 {
			continue
		}
		place, _ := binary.Uvarint(e.Data[1:])
		stubs[i] = Stub{cmp.Or(byPartition[e.Data[0]], nowhere), int(place)}
		e.Stub, e.Data = &stubs[i], nil
	}
}
