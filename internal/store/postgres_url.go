package store

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lib/pq"
)

// target is a PostgreSQL URL as lib/pq takes it. lib/pq sends every parameter
// that it does not know to the server, so those of libpq are taken out here.
type target struct {
	dsn    string
	config pq.Config
	dialer net.Dialer
}

func parsePostgresURL(rawURL string) (t target, err error) {
	// The parsers' own errors would repeat the password.
	malformed := errors.New("--database must look like postgres://user:password@host:5432/name, with special characters escaped")
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return t, malformed
	}
	given, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return t, malformed
	}
	kept := url.Values{}
	t.dialer.KeepAliveConfig.Enable = true
	for _, name := range slices.Sorted(maps.Keys(given)) {
		last := given[name][len(given[name])-1] // as psql does
		if err := t.apply(name, last, kept); err != nil {
			return t, fmt.Errorf("--database: %w", err)
		}
	}
	impliesTLS := kept.Get("sslrootcert") == "system" || kept.Get("sslnegotiation") == "direct"
	if !kept.Has("sslmode") && os.Getenv("PGSSLMODE") == "" && !impliesTLS {
		kept.Set("sslmode", "prefer") // as psql does
	}
	if !kept.Has("connect_timeout") {
		kept.Set("connect_timeout", "5") // leaves a request the time to try a second host
	}
	u.RawQuery = kept.Encode()
	t.dsn = u.String()
	t.config, err = pq.NewConfig(t.dsn)
	return t, err
}

// apply acts on one parameter, or keeps it for lib/pq. One that asks for a
// protection which lib/pq lacks is refused, never dropped.
func (t *target) apply(name, value string, kept url.Values) error {
	switch name {
	case "channel_binding", "gssencmode":
		if value != "disable" && value != "prefer" {
			return fmt.Errorf("%s can only be prefer or disable, since the driver lacks it; take it out, and set sslmode=verify-full to make sure of the server", name)
		}
	case "require_auth", "requirepeer", "requiressl", "sslcertmode", "sslcrl", "sslcrldir", "sslpassword":
		return fmt.Errorf("the driver lacks %s; take it out if you can do without it", name)
	case "ssl": // JDBC's word, which psql takes too
		if value != "true" {
			return errors.New("ssl can only be true; use sslmode")
		}
		kept.Set("sslmode", "require") // an sslmode of the URL's own sorts later
	case "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count":
		return t.keepAlive(name, value)
	case "tcp_user_timeout": // every wait has a deadline of ours
	case "pgbouncer": // refusePooler finds out for itself
	case "sslcompression", "gsslib", "gssdelegation": // of no effect without compression and Kerberos
	default:
		kept.Set(name, value)
	}
	return nil
}

func (t *target) keepAlive(name, value string) error {
	n, err := strconv.ParseUint(value, 10, 15)
	if err != nil {
		return fmt.Errorf("%s must be a whole number from 0 to 32767", name)
	}
	config := &t.dialer.KeepAliveConfig
	switch name {
	case "keepalives":
		if n == 0 {
			config.Enable, t.dialer.KeepAlive = false, -1
		}
	case "keepalives_idle":
		config.Idle = time.Duration(n) * time.Second
	case "keepalives_interval":
		config.Interval = time.Duration(n) * time.Second
	case "keepalives_count":
		config.Count = int(n)
	}
	return nil
}
