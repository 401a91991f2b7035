package broker

import (
	"crypto/tls"
	"net/netip"
	"slices"

	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// admitSelf makes a user for this process, with a fresh key that NATS refuses over the network.
func (e *Broker) admitSelf(accountName string) error {
	account, err := workingAccount(e.config, accountName)
	if err != nil {
		return err
	}
	e.account = natsserver.DEFAULT_GLOBAL_ACCOUNT
	if account != nil {
		e.account = account.Name
	} else if !hasLogins(e.config) {
		return nil // a user would turn authentication on
	}
	key, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	public, err := key.PublicKey()
	if err != nil {
		return err
	}
	e.config.Nkeys = append(e.config.Nkeys, &natsserver.NkeyUser{
		Nkey:                   public,
		Account:                account,
		AllowedConnectionTypes: map[string]struct{}{jwt.ConnectionTypeInProcess: {}},
	})
	if callout := e.config.AuthCallout; callout != nil {
		callout.AuthUsers = append(callout.AuthUsers, public)
	}
	e.login = []nats.Option{nats.Nkey(public, key.Sign)}
	return nil
}

// workingAccount returns the account to work in, or nil for the global one.
func workingAccount(config *natsserver.Options, name string) (*natsserver.Account, error) {
	accounts := slices.DeleteFunc(slices.Clone(config.Accounts), func(account *natsserver.Account) bool {
		isSystem := account.Name == config.SystemAccount || account.Name == natsserver.DEFAULT_SYSTEM_ACCOUNT
		return isSystem || name != "" && account.Name != name
	})
	switch {
	case len(accounts) == 1:
		return accounts[0], nil
	case len(accounts) > 1:
		return nil, BadOption("--nats-config has several accounts; name the one to work in with --account")
	case name != "":
		return nil, BadOption("--account: --nats-config has no account %q, other than for the system", name)
	}
	return nil, nil
}

func hasLogins(config *natsserver.Options) bool {
	return config.Users != nil || config.Nkeys != nil || config.Username != "" || config.Authorization != ""
}

// lacksPassword reports whether a user's name alone lets a client in.
func lacksPassword(config *natsserver.Options) bool {
	return config.Username != "" && config.Password == "" ||
		!config.TLSMap && slices.ContainsFunc(config.Users, func(user *natsserver.User) bool { return user.Password == "" })
}

// needsCertificates reports whether every client must show one from an authority that the configuration names.
func needsCertificates(config *natsserver.Options) bool {
	c := config.TLSConfig
	return c != nil && c.ClientAuth == tls.RequireAndVerifyClientCert && c.ClientCAs != nil && !config.AllowNonTLS
}

// checkExposure refuses to let strangers in by accident. It needs the defaults that NewServer has filled in.
func checkExposure(config *natsserver.Options) error {
	logins := hasLogins(config) && config.NoAuthUser == "" && !lacksPassword(config)
	ws, mqtt, leaf := &config.Websocket, &config.MQTT, &config.LeafNode
	listeners := []struct {
		name, host  string
		on, guarded bool
	}{
		{"NATS", config.Host, true, logins || needsCertificates(config)},
		{"the websocket listener", ws.Host, ws.Port != 0, ws.NoAuthUser == "" && (logins || ws.Username != "" || ws.Token != "")},
		{"the MQTT listener", mqtt.Host, mqtt.Port != 0, mqtt.NoAuthUser == "" && (logins || mqtt.Username != "" || mqtt.Token != "")},
		{"the leaf node listener", leaf.Host, leaf.Port != 0, logins || leaf.Username != "" || leaf.Nkey != "" || len(leaf.Users) > 0},
		{"NATS's monitoring", config.HTTPHost, config.HTTPPort != 0 || config.HTTPSPort != 0, false},
		{"NATS's profiler", config.Host, config.ProfPort != 0, false},
	}
	for _, l := range listeners {
		if l.on && !l.guarded && !IsLoopback(l.host) {
			return BadOption("%s would listen on %q, beyond loopback, with no authentication; "+
				"keep it on 127.0.0.1, give it users with passwords in --nats-config, or allow this with --insecure", l.name, l.host)
		}
	}
	return nil
}

// IsLoopback reports whether only this machine can reach a host.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// NeedsCredentials reports whether strangers are kept out of NATS.
func (e *Broker) NeedsCredentials() bool {
	return hasLogins(e.config) || needsCertificates(e.config) || e.config.AuthCallout != nil
}
