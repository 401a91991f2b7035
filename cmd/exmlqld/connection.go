package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
)

const defaultTimeout = 10 * time.Second

// connectionFlags say how to reach a server. They and their environment variables
// are those of the nats command.
type connectionFlags struct {
	server                 string
	user, password, token  string
	creds, nkey            string
	tlsCert, tlsKey, tlsCA string
	tlsFirst               bool
	inboxPrefix            string
	timeout                time.Duration
}

// addConnectionFlags adds the flags of a command that talks to a running server.
func addConnectionFlags(flags *pflag.FlagSet) *connectionFlags {
	c := addCredentialFlags(flags)
	flags.StringVarP(&c.server, "server", "s", "", "`URL` of the server, or several with commas ($NATS_URL; default "+nats.DefaultURL+")")
	flags.StringVar(&c.inboxPrefix, "inbox-prefix", "", "`SUBJECT` under which to receive replies, in place of _INBOX")
	flags.DurationVar(&c.timeout, "timeout", defaultTimeout, "how long to wait for each answer")
	return c
}

// addCredentialFlags adds only the flags that say who connects. The variables are
// read on connecting, not as defaults, so that --help never prints a secret.
func addCredentialFlags(flags *pflag.FlagSet) *connectionFlags {
	c := &connectionFlags{timeout: defaultTimeout}
	flags.StringVar(&c.user, "user", "", "user `NAME`, or a token if there is no password ($NATS_USER)")
	flags.StringVar(&c.password, "password", "", "`PASSWORD` of the user ($NATS_PASSWORD)")
	flags.StringVar(&c.token, "token", "", "`TOKEN` to log in with ($NATS_TOKEN)")
	flags.StringVar(&c.creds, "creds", "", "credentials `FILE` with a JWT and its seed ($NATS_CREDS)")
	flags.StringVar(&c.nkey, "nkey", "", "nkey seed `FILE` ($NATS_NKEY)")
	flags.StringVar(&c.tlsCert, "tlscert", "", "TLS client certificate `FILE` ($NATS_CERT)")
	flags.StringVar(&c.tlsKey, "tlskey", "", "TLS private key `FILE` ($NATS_KEY)")
	flags.StringVar(&c.tlsCA, "tlsca", "", "`FILE` of TLS certificate authorities to trust ($NATS_CA)")
	flags.BoolVar(&c.tlsFirst, "tlsfirst", false, "do the TLS handshake before the server's greeting")
	return c
}

func flagOrEnv(flag, variable string) string { return cmp.Or(flag, os.Getenv(variable)) }

// url is the server to connect to. It may hold a password, so print only redactURL of it.
func (c *connectionFlags) url() string {
	return cmp.Or(flagOrEnv(c.server, "NATS_URL"), nats.DefaultURL)
}

// options turns the flags into options for nats.Connect.
func (c *connectionFlags) options() ([]nats.Option, error) {
	if c.timeout <= 0 {
		return nil, usageErrorf("--timeout must be positive")
	}
	options := []nats.Option{nats.Name("exmlqld"), nats.Timeout(c.timeout)}
	user, password := flagOrEnv(c.user, "NATS_USER"), flagOrEnv(c.password, "NATS_PASSWORD")
	switch token := flagOrEnv(c.token, "NATS_TOKEN"); {
	case user != "" && password != "":
		options = append(options, nats.UserInfo(user, password))
	case password != "":
		return nil, usageErrorf("a password needs --user")
	case token != "" || user != "":
		options = append(options, nats.Token(cmp.Or(token, user)))
	}
	if creds := flagOrEnv(c.creds, "NATS_CREDS"); creds != "" {
		options = append(options, nats.UserCredentials(creds))
	}
	if nkey := flagOrEnv(c.nkey, "NATS_NKEY"); nkey != "" {
		option, err := nats.NkeyOptionFromSeed(nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey %s: %w", nkey, err)
		}
		options = append(options, option)
	}
	switch cert, key := flagOrEnv(c.tlsCert, "NATS_CERT"), flagOrEnv(c.tlsKey, "NATS_KEY"); {
	case cert != "" && key != "":
		options = append(options, nats.ClientCert(cert, key))
	case cert != "" || key != "":
		return nil, usageErrorf("--tlscert and --tlskey go together")
	}
	if ca := flagOrEnv(c.tlsCA, "NATS_CA"); ca != "" {
		options = append(options, nats.RootCAs(ca))
	}
	if c.tlsFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if c.inboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(c.inboxPrefix))
	}
	return options, nil
}

// connect opens a connection, or says what to try next.
func (c *connectionFlags) connect(extra ...nats.Option) (*nats.Conn, error) {
	options, err := c.options()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(c.url(), append(options, extra...)...)
	if err == nil {
		return conn, nil
	}
	place := redactURL(c.url())
	switch {
	case errors.As(err, new(*url.Error)): // its text would quote a password
		return nil, errors.New("the server's URL cannot be read; write it as nats://host:4222, with any punctuation in a password as %XX")
	case errors.Is(err, nats.ErrNoServers):
		return nil, fmt.Errorf("no server answers at %s; start one with \"exmlqld serve\", or name it with --server", place)
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("%s refused the credentials (authorization violation); see --user, --password, --token, --creds and --nkey", place)
	}
	return nil, fmt.Errorf("connecting to %s: %s", place, redactURL(err.Error()))
}

var userInfo = regexp.MustCompile(`(^|://|,)[^,/@]*@`)

// redactURL takes users, passwords and tokens out of the server URLs in text.
func redactURL(text string) string { return userInfo.ReplaceAllString(text, "$1") }
