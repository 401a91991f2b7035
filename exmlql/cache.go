package exmlql

import (
	"sync"

	"github.com/exmlql/exmlqld/exmlql/internal/check"
)

// generationWeight is how much each half of a shapeCache holds: a few thousand ordinary plans.
const generationWeight = 1 << 17

// shapeCache holds the plans of the shapes that were used last. When the young half is
// full it replaces the old half, whose plans live on only if subscriptions have them.
type shapeCache struct {
	mutex      sync.Mutex
	young, old map[string]*check.Compiled
	weight     int
}

func (c *shapeCache) find(shape []byte) *check.Compiled {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	compiled := c.young[string(shape)]
	if compiled == nil {
		if compiled = c.old[string(shape)]; compiled != nil {
			c.keep(compiled)
		}
	}
	return compiled
}

func (c *shapeCache) add(compiled *check.Compiled) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.keep(compiled)
}

func (c *shapeCache) keep(compiled *check.Compiled) {
	// A part of a plan takes about as much memory as this many bytes of its shape, with what is compiled from them.
	const bytesPerPart = 16
	weight := compiled.Parts + len(compiled.Plan.Shape)/bytesPerPart
	if c.weight += weight; c.young == nil || c.weight > generationWeight {
		c.old, c.young, c.weight = c.young, map[string]*check.Compiled{}, weight
	}
	c.young[compiled.Plan.Shape] = compiled
}
