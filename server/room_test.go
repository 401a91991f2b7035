package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const alarmQuery = `WHERE <alarm n=$n/> CONSTRUCT <alarm n=$n/>`

func (r *rig) durableConsumer(name, filter string) jetstream.Consumer {
	consumer, err := r.server.link.JS.CreateConsumer(r.context(), wire.OutStream, jetstream.ConsumerConfig{Durable: name, FilterSubject: filter})
	r.must(err)
	return consumer
}

func TestUnreadResultsAreKept(t *testing.T) {
	const most = 128 << 10
	onShapes(t, allShapes, Options{MaxOutBytes: most, HTTP: "127.0.0.1:0", Subscriptions: map[string]string{"alarms": alarmQuery, "busy": echoQuery}}, func(r *rig) {
		pager := r.durableConsumer("pager", "exmlql.out.alarms")
		r.publishMany(`<alarm n="%d"/>`, 0, 100)
		r.publishMany(`<a n="%d"/>`, 0, 5000)
		r.settle()
		servertest.Eventually(r.t, "there is room", func() bool { return r.state(wire.OutStream).Bytes <= most })
		if info, err := pager.Info(r.context()); err != nil || info.NumPending != 100 || r.tryPublish("<other/>") != nil {
			r.t.Fatalf("the consumer is %+v, %v", info, err)
		}

		r.publishMany(`<alarm n="%d"/>`, 100, 600)
		servertest.Eventually(r.t, "/readyz names the consumer", func() bool {
			_, why := r.get("/readyz", "")
			return strings.Contains(why, "the consumer pager")
		})
		servertest.Eventually(r.t, "documents are refused", func() bool { return r.tryPublish("<other/>") != nil })
		wantError(r.t, r.tryPublish("<other/>"), "the consumer pager")
		for n := range 600 {
			message, err := pager.Next()
			if err != nil || string(message.Data()) != fmt.Sprintf(`<alarm n="%d"/>`, n) {
				r.t.Fatalf("alarm %d is %v, %v", n, message, err)
			}
			r.must(message.Ack())
		}
		servertest.Eventually(r.t, "documents are taken again", func() bool { return r.tryPublish("<other/>") == nil })
		r.abort()
		r.start()
		r.settle()
		if info, err := r.durableConsumer("pager", "exmlql.out.alarms").Info(r.context()); err != nil || info.NumPending > 0 || r.hasSaid("data was lost") {
			r.t.Errorf("after a failure, the consumer is %+v, %v", info, err)
		}
	})
}

func TestARefusedDocumentCausesNoAbsence(t *testing.T) {
	const unpaidQuery = `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 3s CONSTRUCT <unpaid id=$i/>`
	onShapes(t, allShapes, Options{Grace: DefaultGrace, MaxOutBytes: 128 << 10, Subscriptions: map[string]string{"alarms": alarmQuery, "unpaid": unpaidQuery}}, func(r *rig) {
		r.durableConsumer("pager", "exmlql.out.alarms")
		r.must(r.tryPublish(`<all><order id="1"/><order id="2"/>` + strings.Repeat(`<alarm n="1"/>`, 2000) + `</all>`))
		deadline := time.Now().Add(3 * time.Second)
		servertest.Eventually(r.t, "documents are refused", func() bool { return r.tryPublish("<other/>") != nil })
		if time.Now().After(deadline) {
			r.t.Skip("the machine is too busy to refuse documents before the deadline")
		}
		wantError(r.t, r.tryPublish(`<pay id="1"/>`), "the consumer pager")
		servertest.Eventually(r.t, "the deadline has passed", func() bool { return time.Since(deadline) > time.Second/2 })
		r.must(r.server.link.JS.DeleteConsumer(r.context(), wire.OutStream, "pager"))
		unpaid := r.durableConsumer("unpaid", "exmlql.out.unpaid")
		servertest.Eventually(r.t, "the payment is taken", func() bool { return r.tryPublish(`<pay id="1"/>`) == nil })
		result, err := unpaid.Next()
		r.must(err)
		if string(result.Data()) != `<unpaid id="2"/>` || result.Headers().Get("Exmlql-Incomplete") != "outage" {
			r.t.Errorf("got %s with %v", result.Data(), result.Headers())
		}
	})
}

func TestUnreadResultsThatExpireAreALoss(t *testing.T) {
	onShapes(t, allShapes, Options{Retention: 100 * time.Millisecond, Subscriptions: map[string]string{"alarms": alarmQuery}}, func(r *rig) {
		r.durableConsumer("pager", "exmlql.out.alarms")
		r.durableConsumer("idle", "exmlql.out.other")
		r.publish(`<alarm n="1"/>`)
		r.wantOutput("before the consumer pager has read them")
		if r.hasSaid("consumer idle") {
			r.t.Error("a consumer that waits for nothing is named")
		}

		// The next report is not due for a while, and no unread result goes without one.
		isReported := func() bool {
			_, err := r.server.link.Stream(wire.OutStream).LastOn(r.context(), wire.AsidePrefix+"loss")
			return err == nil
		}
		servertest.Eventually(r.t, "the report is stored", isReported)
		r.publish(`<alarm n="2"/>`)
		r.publish(`<alarm n="3"/>`)
		servertest.Eventually(r.t, "the report has expired", func() bool { return !isReported() })
		r.wantCounts(map[string]int{"exmlql.out.alarms": 2})
	})
}
