package broker

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/nats-io/nats-server/v2/conf"
	natsserver "github.com/nats-io/nats-server/v2/server"
)

const quoteAdvice = "put double quotes around its value"

var (
	commentLine = regexp.MustCompile(`(?m)^\s*(#|//).*`)
	variable    = regexp.MustCompile(`\$(\w+)`)
	// What NATS says of a variable's value, or of a URL, can hold a password.
	valueDetail = regexp.MustCompile(`(?s)(could not be parsed):.*`)
	urlDetail   = regexp.MustCompile(`(?s)(error parsing [\w ]*url).*`)
)

// ReadConfigFile reads a NATS configuration. Its errors quote no secret.
func ReadConfigFile(path string) (*natsserver.Options, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	config, err := natsserver.ProcessConfigFile(path)
	if err != nil {
		message := valueDetail.ReplaceAllString(strings.TrimSpace(err.Error()), "$1; "+quoteAdvice)
		return nil, errors.New(urlDetail.ReplaceAllString(message, "$1"))
	}
	for _, match := range variable.FindAllStringSubmatch(commentLine.ReplaceAllString(string(text), ""), -1) {
		if err := checkVariable(match[1]); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// checkVariable guards against a weaker secret than was meant. NATS parses a value, so "a #b" is "a" to it.
func checkVariable(name string) error {
	value, isSet := os.LookupEnv(name)
	value = strings.TrimSpace(value)
	parsed, _ := conf.Parse("value=" + value)
	switch read, isText := parsed["value"].(string); {
	case isSet && (value == "" || isText && read == ""):
		return fmt.Errorf("the variable %s is empty", name)
	case isText && read != value && strings.HasPrefix(value, read):
		return fmt.Errorf("NATS would read only the beginning of the variable %s; %s", name, quoteAdvice)
	}
	return nil
}
