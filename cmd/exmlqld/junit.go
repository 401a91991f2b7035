package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func writeJUnit(path string, verdicts []verdict) error {
	suite := junitSuite{Name: "exmlqld", Tests: len(verdicts)}
	for _, v := range verdicts {
		c := junitCase{
			Name: baseName(v.file), Class: filepath.ToSlash(filepath.Dir(v.file)), File: v.file,
			Seconds: fmt.Sprintf("%.3f", v.took.Seconds()),
		}
		if v.failure != nil {
			first, _, _ := strings.Cut(v.failure.Error(), "\n")
			c.Failure = &junitFailure{strings.TrimSuffix(first, ":"), v.failure.Error()}
			suite.Failures++
		}
		suite.Cases = append(suite.Cases, c)
	}
	report, err := xml.MarshalIndent(suite, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%s%s\n", xml.Header, report), 0o666)
}
