package construct_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/construct"
)

func TestParseAndExecute(t *testing.T) {
	for _, c := range []struct{ template, x, want string }{
		{`<r a=$x b=$y>$x</>`, "<\x00\xff\"", "<r a=\"&lt;\uFFFD\uFFFD&quot;\">&lt;\uFFFD\uFFFD\"</r>"},
		{`<r>{WHERE LET $p IN split($x) CONSTRUCT <p>$p</>}</>`, "a b", "<r><p>a</p><p>b</p></r>"},
		{`<r>{xpath($x, ".")}</>`, "a", "xpath"},
		{`<r>{$x * 2}</>`, "many", `"many" is not a number`},
		{`<$x/>`, "no name", "no name"},
		{`<r>$z</>`, "", "1:4: no pattern or LET binds $z"},
		{`<r/> TO "x"`, "", "one item"},
	} {
		var instances [][]byte
		template, err := construct.Parse(c.template, "x", "y")
		if err == nil {
			instances, err = template.Execute(construct.Values{"x": c.x})
		}
		if got := fmt.Sprint(string(bytes.Join(instances, nil)), err); !strings.Contains(got, c.want) {
			t.Errorf("%s gives %s, want %s", c.template, got, c.want)
		}
	}
}
