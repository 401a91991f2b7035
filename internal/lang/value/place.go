package value

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkt"
	"github.com/paulmach/orb/geo"
	"github.com/paulmach/orb/planar"
)

// meanRadius is the Earth's, in metres. The library measures on the radius at the equator.
const meanRadius = 6_371_008.8

// The largest latitude and longitude.
const (
	MaxLatitude  = 90
	MaxLongitude = 180
)

func degrees(v Value, most float64, why problem) (angle float64, failure Value) {
	angle, ok := v.Float()
	if !ok || math.Abs(angle) > most {
		return 0, fault(why, v)
	}
	return angle, Value{}
}

// pointOf reads a latitude and a longitude.
func pointOf(args []Value) (p orb.Point, failure Value) {
	p[1], failure = degrees(args[0], MaxLatitude, notLatitude)
	if !failure.IsFault() {
		p[0], failure = degrees(args[1], MaxLongitude, notLongitude)
	}
	return p, failure
}

func distance(args []Value) Value {
	from, failure := pointOf(args)
	if failure.IsFault() {
		return failure
	}
	to, failure := pointOf(args[2:])
	if failure.IsFault() {
		return failure
	}
	metres := geo.DistanceHaversine(from, to) / orb.EarthRadius * meanRadius
	if math.IsNaN(metres) { // Rounding can take opposite points a little past half a turn.
		metres = math.Pi * meanRadius
	}
	return decimal(int64(math.Round(metres*1000)), 3)
}

func prepareInPolygon(p *preparation) Func {
	arg := compileArg(p, 2, notArea, ParseArea)
	return func(args []Value) Value {
		area, failure := arg.get(args)
		if failure.IsFault() {
			return failure
		}
		point, failure := pointOf(args)
		if failure.IsFault() {
			return failure
		}
		return OfBool(slices.ContainsFunc([]float64{0, 360, -360}, func(turn float64) bool {
			return planar.MultiPolygonContains(area, orb.Point{point[0] + turn, point[1]})
		}))
	}
}

var errNoArea = errors.New(`this is not an area; write three or more corners, as in "50,10 52,10 50,12", or a POLYGON in WKT`)

// ParseArea reads a POLYGON or MULTIPOLYGON in WKT, or latitudes and longitudes in turn, as CAP and GML
// list them. The longitudes of a list that crosses the 180th meridian run on past 180 or -180.
func ParseArea(source string) (orb.MultiPolygon, error) {
	var area orb.MultiPolygon
	source = strings.TrimPrefix(strings.Join(strings.Fields(source), " "), "SRID=4326;")
	if !strings.Contains(source, "(") {
		area = polygonsOf(cornersIn(source))
	} else if shape, err := wkt.Unmarshal(source); err != nil {
		return nil, errNoArea
	} else if polygon, ok := shape.(orb.Polygon); ok {
		area = orb.MultiPolygon{polygon}
	} else {
		area, _ = shape.(orb.MultiPolygon)
	}
	if len(area) == 0 || slices.ContainsFunc(area, isNoPolygon) {
		return nil, errNoArea
	}
	return area, nil
}

func isNoPolygon(p orb.Polygon) bool {
	isOnEarth := func(corner orb.Point) bool {
		return math.Abs(corner.Lat()) <= MaxLatitude && math.Abs(corner.Lon()) <= 3*MaxLongitude
	}
	return len(p) == 0 || slices.ContainsFunc(p, func(ring orb.Ring) bool {
		return len(ring) < 3 || slices.ContainsFunc(ring, func(corner orb.Point) bool { return !isOnEarth(corner) })
	})
}

// cornersIn returns nil unless the list is of pairs of numbers.
func cornersIn(list string) (corners []orb.Point) {
	numbers := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for pair := range slices.Chunk(numbers, 2) {
		lat, badLat := strconv.ParseFloat(pair[0], 64)
		lon, badLon := strconv.ParseFloat(pair[len(pair)-1], 64)
		if badLat != nil || badLon != nil || len(pair) < 2 {
			return nil
		}
		corners = append(corners, orb.Point{lon, lat})
	}
	return corners
}

// polygonsOf ends a ring where it returns to its start. One that lies in the polygon before it is a hole.
func polygonsOf(corners []orb.Point) (area orb.MultiPolygon) {
	for len(corners) > 0 {
		n := 3
		for n < len(corners) && corners[n] != corners[0] {
			n++
		}
		for n < len(corners) && corners[n] == corners[0] {
			n++
		}
		n = min(n, len(corners))
		ring := orb.Ring(corners[:n:n])
		shift, before := 0.0, ring[0].Lon()
		for i := range ring {
			// An edge goes the short way, unless it runs right around the Earth.
			if step := ring[i].Lon() - before; math.Abs(step) > MaxLongitude && math.Abs(step) != 2*MaxLongitude {
				shift -= math.Copysign(2*MaxLongitude, step)
			}
			before = ring[i].Lon()
			ring[i][0] += shift
		}
		if last := len(area) - 1; last >= 0 && planar.RingContains(area[last][0], ring[0]) && planar.RingContains(area[last][0], ring[n/2]) {
			area[last] = append(area[last], ring)
		} else {
			area = append(area, orb.Polygon{ring})
		}
		corners = corners[n:]
	}
	return area
}
