package value

func prepareTime(p *preparation) Func {
	if len(p.literals) == 1 {
		return func(args []Value) Value { return args[0].ToTime() }
	}
	return withLayout(p, compileReadingLayout, func(v Value, l layout, zone Zone) Value {
		if v.kind == Time {
			return v
		}
		if t, ok := l.parse(v.String(), Setting{zone, v.Setting().Arrival}); ok {
			return t
		}
		return fault(notInLayout, v)
	})
}

// LayoutOmits reports whether the times that a layout reads lack their year, and their zone.
func LayoutOmits(source string) (year, zone bool) {
	l, _ := compileLayout(source)
	return l.lacksYear(), !l.has("zZs")
}

func prepareFormatTime(p *preparation) Func {
	return withLayout(p, compileLayout, func(v Value, l layout, zone Zone) Value {
		if v = v.ToTime(); v.kind == Missing {
			return v
		}
		var buf [64]byte
		return OfText(string(l.appendTime(buf[:0], v.utc().In(zone.location()))))
	})
}

// withLayout prepares a function of a value, a layout and an optional zone.
func withLayout(p *preparation, compile func(string) (layout, error), call func(Value, layout, Zone) Value) Func {
	layoutArg, defaultZone := compileArg(p, 1, notLayout, compile), p.zone
	var zoneArg *compiled[Zone]
	if len(p.literals) > 2 {
		zoneArg = compileArg(p, 2, notZone, ParseZone)
	}
	return func(args []Value) Value {
		l, failure := layoutArg.get(args)
		zone := defaultZone
		if zoneArg != nil && !failure.IsFault() {
			zone, failure = zoneArg.get(args)
		}
		if failure.IsFault() {
			return failure
		}
		return call(args[0], l, zone)
	}
}

// fileTime reads a Windows FILETIME, which counts tenths of a microsecond from 1601.
func fileTime(args []Value) Value {
	const year1601, ticksPerSecond = -11644473600, 10_000_000
	ticks := args[0]
	if ticks.kind == Text {
		ticks, _ = ParseNumber(ticks.text)
	}
	if !ticks.isSmall() || !ticks.isWhole() || ticks.isNegative() {
		return fault(notTime, args[0])
	}
	if t := unixTime(year1601+ticks.n/ticksPerSecond, ticks.n%ticksPerSecond*100); t.kind == Time {
		return t
	}
	return fault(outOfRange, args[0])
}
