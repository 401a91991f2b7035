package value

import (
	"fmt"
	"net/netip"
)

func prepareInCIDR(p *preparation) Func {
	ranges := compileRest(p, notRange, compileRange)
	return func(args []Value) Value {
		address, err := netip.ParseAddr(Trim(args[0].String()))
		if err != nil {
			return fault(notAddress, args[0])
		}
		address = address.WithZone("").Unmap()
		for _, arg := range ranges {
			prefix, failure := arg.get(args)
			if failure.IsFault() {
				return failure
			}
			if prefix.Contains(address) {
				return OfBool(true)
			}
		}
		return OfBool(false)
	}
}

// compileRange reads a range in CIDR notation, or a single address.
func compileRange(source string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(Trim(source))
	if err != nil {
		address, err := netip.ParseAddr(Trim(source))
		if err != nil {
			return prefix, fmt.Errorf(`%q is not an address range; write one such as "10.0.0.0/8" or "fd00::/8"`, source)
		}
		prefix = netip.PrefixFrom(address, address.BitLen())
	}
	const mappedBits = 96 // the length of ::ffff:0:0/96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix, nil
}
