package value

import (
	"fmt"
	"net/netip"
)

func prepareInCIDR(p *preparation) Func {
	ranges := compileRest(p, notRange, ParseRange)
	return func(args []Value) Value {
		address, ok := ParseAddress(args[0].String())
		if !ok {
			return fault(notAddress, args[0])
		}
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

// ParseAddress reads an IP address as in_cidr does.
func ParseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(Trim(text))
	return address.WithZone("").Unmap(), err == nil
}

// ParseRange reads a range in CIDR notation, or a single address.
func ParseRange(source string) (netip.Prefix, error) {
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
