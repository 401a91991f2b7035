package serve

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// versions returns those that are kept of the subscription that a request names, newest first.
func (s *API) versions(r request) (all []apitype.Version, err error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	s.node.Look(func(d *journal.Directory) {
		for _, v := range slices.Backward(d.Versions(r.name)) {
			version := apitype.Version{Number: int(v.Number), Sequence: v.Sequence, Text: v.Text}
			if v.Time != 0 {
				version.Time = time.Unix(0, v.Time).UTC()
			}
			all = append(all, version)
		}
	})
	if len(all) == 0 {
		return nil, noSubscription(r.name)
	}
	return all, nil
}

func (s *API) listVersions(_ context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	all, err := s.versions(r)
	if after, notNumber := strconv.Atoi(page.After); notNumber == nil {
		all = slices.DeleteFunc(all, func(v apitype.Version) bool { return v.Number >= after })
	}
	var reply apitype.VersionPage
	reply.Versions, reply.Next = fitPage(all, page.Limit, s.conn.MaxPayload(), func(v apitype.Version) string { return strconv.Itoa(v.Number) })
	return reply, err
}

// rollBack puts an earlier text in force, as any other edit.
func (s *API) rollBack(ctx context.Context, r request) (any, error) {
	var options apitype.RollbackOptions
	if err := r.decodeOptions(&options, `{"to": 3, "cold": false}`); err != nil {
		return nil, err
	}
	all, err := s.versions(r)
	if err != nil {
		return nil, err
	}
	target, err := chooseVersion(r.name, all, options.To)
	if err != nil {
		return nil, err
	}
	how := usualStart
	if options.Cold {
		how = coldStart
	}
	r.body = []byte(target.Text)
	return s.putter(how)(ctx, r)
}

func chooseVersion(name string, all []apitype.Version, number int) (apitype.Version, error) {
	i := slices.IndexFunc(all, func(v apitype.Version) bool {
		return v.Number == number || number == 0 && v.Text != "" && v.Text != all[0].Text
	})
	switch {
	case i < 0 && number == 0:
		return apitype.Version{}, node.Refuse(http.StatusNotFound, "%s has no earlier version", name)
	case i < 0:
		return apitype.Version{}, node.Refuse(http.StatusNotFound, "%s has no version %d; those from %d to %d are kept", name, number, all[len(all)-1].Number, all[0].Number)
	case all[i].Text == "":
		return apitype.Version{}, node.Refuse(http.StatusBadRequest, "version %d of %s is its removal; choose one with a text", number, name)
	}
	return all[i], nil
}
