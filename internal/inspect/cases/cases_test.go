package cases

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
)

func TestConformanceAndExamples(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, folder := range []string{"../../../testdata/conformance", "../../../testdata/cases", "../../../examples"} {
		all, err := ReadAll(disk.FS, folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range all {
			t.Run(c.Name, func(t *testing.T) {
				runtime.GOMAXPROCS(1)
				alone := Runner{}.Run(c)
				if err := c.Check(alone); err != nil {
					t.Error(err)
				}
				runtime.GOMAXPROCS(3) // Other cores then match every document.
				if helped := (Runner{}).Run(c); !reflect.DeepEqual(helped, alone) {
					t.Errorf("three cores give\n%+v\nand one\n%+v", helped, alone)
				}
			})
		}
	}
}

func TestSamenessAsXML(t *testing.T) {
	for _, test := range []struct {
		want, got string
		same      bool
	}{
		{`<a x="1" y='2'></a>`, `<?xml version="1.0"?><a y="2" x="1"/>`, true},
		{`<p:a xmlns:p="u"><p:b/></p:a>`, `<a xmlns="u" xmlns:unused="v"><b/></a>`, true},
		{"<a>\n  <b/>\n</a>", `<a><!-- c --><b/></a>`, true},
		{`<a>&lt;b/></a>`, `<a><![CDATA[<b/>]]></a>`, true},
		{`<a>&lt;b/></a>`, `<a><b/></a>`, false},
		{`<a/>`, `<a> </a>`, false},
		{`<a>x<b/></a>`, `<a>x<b/> </a>`, false},
		{`<a><b/><c/></a>`, `<a><c/><b/></a>`, false},
		{`<a xmlns="u"><b/></a>`, `<a xmlns="u"><b xmlns=""/></a>`, false},
		{`<a xmlns:p="u" p:x=""/>`, `<a x=""/>`, false},
		{`<?exmlql subject="exmlql.out.q"?><a/>`, `<a/>`, true},
		{`<?exmlql subject="exmlql.out.q.x"?><a/>`, `<a/>`, false},
		{`<?exmlql start="1s"?><a/>`, `<a/>`, false},
		{`<?exmlql finish="1s"?><a/>`, `<a/>`, false},
		{`<a/><a/>`, `<a/>`, false},
		{``, `<a/>`, false},
	} {
		err := (&Case{Want: []byte(test.want)}).Compare([]core.Result{{Subject: "exmlql.out.q", XML: []byte(test.got)}})
		if (err == nil) != test.same {
			t.Errorf("%s and %s: %v", test.want, test.got, err)
		}
	}
}

func TestOrderCountsOnlyWithinASubscription(t *testing.T) {
	c := &Case{Want: []byte(`<?exmlql subject="exmlql.out.a.x"?><r/><?exmlql subject="exmlql.out.a"?><r/><?exmlql subject="exmlql.out.b"?><r/>`)}
	for order, same := range map[string]bool{"a.x a b": true, "b a.x a": true, "a a.x b": false} {
		var results []core.Result
		for subject := range strings.FieldsSeq(order) {
			results = append(results, core.Result{Subject: "exmlql.out." + subject, XML: []byte("<r/>")})
		}
		if err := c.Compare(results); (err == nil) != same {
			t.Errorf("%s: %v", order, err)
		}
	}
}

func TestAfterStepSwapsTheEngine(t *testing.T) {
	c, err := Parse("c", []byte("-- query.exmlql --\nWHERE <a/>\n-- input.xml --\n<a/><a/>\n-- want.xml --\n<a/>\n"))
	if err != nil {
		t.Fatal(err)
	}
	forgetful := Runner{AfterStep: func(e *core.Engine, config core.Config) *core.Engine {
		if e.Stats().Documents == 1 {
			return core.New(config)
		}
		return e
	}}
	if err := forgetful.Test(c); err != nil {
		t.Error(err)
	}
}

func TestCasesAsEditorsSaveThem(t *testing.T) {
	const text = "-- query.exmlql --\nWHERE <a/>\n-- input.xml --\n<a/>\n-- want.xml --\n<a/>\n-- warn --\n1 result\n"
	for _, end := range []string{"\r\n", "\r", " \t\n"} {
		c, err := Parse("c", []byte("\uFEFF"+strings.ReplaceAll(text, "\n", end)))
		if err == nil {
			err = Runner{}.Test(c)
		}
		if err != nil || len(c.Want) == 0 {
			t.Errorf("%q: %v", end, err)
		}
	}
}
