package syntax

import "slices"

// AppendShape appends all that a plan depends on: the unit's tokens, without its name, layout
// and the values of its ordinary constants. Each ends in a zero byte, which no source holds.
func (u *Unit) AppendShape(shape []byte, source string) []byte {
	tokens := u.Tokens
	if tokens[0].End-tokens[0].Start == len("SUBSCRIPTION") {
		tokens = tokens[2:]
	}
	for i := range tokens {
		switch t := &tokens[i]; {
		case t.kind == sign:
			continue
		case t.Constant == nil:
			shape = t.appendTo(shape, source)
		default:
			shape = t.Constant.appendShape(shape)
		}
		shape = append(shape, 0)
	}
	if u.ComparesSubjects {
		shape = u.appendEqualSubjects(shape)
	}
	return shape
}

// appendShape starts with a zero byte, which sets a constant apart from every other token.
func (c *Constant) appendShape(shape []byte) []byte {
	shape = append(shape, 0, 'a'+byte(c.Use), 'a'+byte(c.Value.Kind()))
	if c.Literal {
		shape = c.Value.Append(append(shape, '='))
	}
	return shape
}

// appendEqualSubjects says of each subject whether it repeats the one before. Those in between
// repeat their block's, so this tells whether it is the subject of the block before it.
func (u *Unit) appendEqualSubjects(shape []byte) []byte {
	subjects := slices.DeleteFunc(slices.Clone(u.Constants), func(c *Constant) bool { return c.Use != UseSubject })
	for i := 1; i < len(subjects); i++ {
		if subjects[i].Value == subjects[i-1].Value {
			shape = append(shape, '=')
		} else {
			shape = append(shape, '!')
		}
	}
	return append(shape, 0)
}
