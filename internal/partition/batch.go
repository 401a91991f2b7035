package partition

import (
	"maps"

	"github.com/exmlql/exmlqld/internal/journal"
)

// planBatch plans the way from the placements before a batch to those after it. One of its subscriptions
// may tie another, and so move it twice, but the lanes take only one step of each kind for a name.
func (p *Partition) planBatch(batch *journal.Batch) {
	p.batches[p.foreseen] = batch
	before := map[string]*member{}
	for _, r := range batch.Records {
		before[r.Name] = p.placer.member(r.Name)
	}

	batch.MakeWay(p.placer.cycles)
	changes, joiners := map[string]change{}, map[string]Placement{}
	for i, r := range batch.Records {
		if r.Kind == journal.DeleteSubscription {
			p.placer.remove(r.Name)
			changes[r.Name] = change{}
			continue
		}
		c, _ := p.placer.put(&batch.Records[i]) // It has been admitted.
		maps.Copy(joiners, c.joiners)
		if c.added != nil {
			changes[r.Name] = c
		}
	}

	names := sortedKeys(changes)
	for _, name := range names {
		changes[name] = change{old: before[name], added: p.placer.member(name), joiners: joiners, isEdit: changes[name].isEdit}
		delete(joiners, name)
		p.planLeaving(name, changes[name])
	}
	p.planJoins(joiners)
	for _, name := range names {
		if changes[name].added != nil {
			p.planComing(name, changes[name], nil)
		}
	}
}

// forgetRemoved drops what the lane keeps beside the subscriptions that an entry removes, whichever lane ran them.
func (l *Lane) forgetRemoved(entry *journal.Entry) {
	records := []journal.Record{entry.Record}
	if batch := l.partition.batches[entry.Sequence]; batch != nil {
		records = batch.Records
	}
	for _, r := range records {
		if r.Kind == journal.DeleteSubscription {
			journal.Forget(l.Engine(), r.Name)
		}
	}
}

// dropBatches frees those that all lanes have had.
func (p *Partition) dropBatches() {
	maps.DeleteFunc(p.batches, func(sequence uint64, _ *journal.Batch) bool { return sequence <= p.Hindmost().Sequence })
}
