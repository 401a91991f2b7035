package server

import (
	"context"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/core"
)

// countInPartitions returns the counters of those names that are subscriptions.
func (s *Server) countInPartitions(ctx context.Context, names func(*core.Engine) []string) (map[string][]uint64, error) {
	found, err := inspect(ctx, s.processor, func(e *core.Engine) (found []client.Subscription) {
		for _, name := range names(e) {
			if status, ok := e.Status(name); ok {
				found = append(found, describe(status))
			}
		}
		return found
	})
	if err == nil {
		err = s.addCounters(ctx, found)
	}
	all := map[string][]uint64{}
	for _, subscription := range found {
		counts := []uint64{subscription.Results}
		for _, block := range subscription.Blocks {
			counts = append(counts, block.Matches)
		}
		all[subscription.Name] = counts
	}
	return all, err
}

// addRates gives services the rates that the partitions have measured.
func (s *Server) addRates(ctx context.Context, services []compose.Service) error {
	if !s.isDivided() {
		return nil
	}
	counts, err := s.countInPartitions(ctx, func(*core.Engine) (names []string) {
		for _, service := range services {
			names = append(names, service.Name)
		}
		return names
	})
	if err != nil {
		return err
	}
	_, err = inspect(ctx, s.processor, func(*core.Engine) bool {
		for i := range services {
			if service := &services[i]; counts[service.Name] != nil && s.processor.meter.hasMark(service.Name) {
				service.Rate, service.BlockRates = s.processor.meter.ratesOf(service.Name, counts[service.Name], time.Now())
			}
		}
		return true
	})
	return err
}

// markCounters gives the meter what the partitions had counted before this node started.
func (s *Server) markCounters(ctx context.Context) error {
	if _, err := receive(ctx, s.node.divided); err != nil {
		return err
	}
	for after := ""; ctx.Err() == nil; {
		counts, err := s.countInPartitions(ctx, func(e *core.Engine) []string { return e.Subscriptions(after, maxPageItems) })
		if err != nil {
			_, _ = receive(ctx, time.After(time.Second)) // Until it works, those subscriptions have no rates.
			continue
		} else if len(counts) == 0 {
			return nil
		}
		after, _ = inspect(ctx, s.processor, func(*core.Engine) (last string) {
			for name := range counts {
				if last = max(last, name); !s.processor.meter.hasMark(name) {
					s.processor.meter.marks[name] = mark{time.Now().UnixNano(), counts[name]}
				}
			}
			return last
		})
	}
	return nil
}
