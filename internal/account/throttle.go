package account

import (
	"maps"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"countersign/internal/approval"
)

// buckets is a token bucket for each key. A full one is forgotten.
type buckets struct {
	size int
	rate rate.Limit

	mu    sync.Mutex
	byKey map[string]*rate.Limiter
	swept time.Time
}

func newBuckets(size int, refillOne time.Duration) *buckets {
	return &buckets{size: size, rate: rate.Every(refillOne), byKey: map[string]*rate.Limiter{}}
}

// take reports whether the key's bucket had a token.
func (b *buckets) take(key string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Sub(b.swept) > time.Minute {
		maps.DeleteFunc(b.byKey, func(_ string, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(b.size) })
		b.swept = now
	}
	if b.byKey[key] == nil {
		b.byKey[key] = rate.NewLimiter(b.rate, b.size)
	}
	return b.byKey[key].AllowN(now, 1)
}

func (b *buckets) empty(key string, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.byKey[key]
	return l != nil && l.TokensAt(now) < 1
}

// guess is one try at a password.
type guess struct {
	email    string
	network  string
	familiar bool // the account last signed in from this network
}

func (g guess) pair() string { return g.network + " " + g.email }

// throttle slows wrong passwords. One network alone cannot empty an account's
// bucket, and many together cannot shut the owner out of their usual one.
type throttle struct{ byPair, byNetwork, byAccount *buckets }

func newThrottle() throttle {
	return throttle{
		byPair:    newBuckets(5, time.Minute),
		byNetwork: newBuckets(30, 5*time.Second),
		byAccount: newBuckets(15, 30*time.Second),
	}
}

func (t throttle) admit(g guess, now time.Time) error {
	if t.byPair.empty(g.pair(), now) || t.byNetwork.empty(g.network, now) || !g.familiar && t.byAccount.empty(g.email, now) {
		return approval.Errorf(approval.RateLimited, "Too many wrong passwords. Wait a minute, then try again.")
	}
	return nil
}

func (t throttle) failed(g guess, now time.Time) {
	t.byPair.take(g.pair(), now)
	t.byNetwork.take(g.network, now)
	t.byAccount.take(g.email, now)
}

// networkOf returns an IPv4 address, or the /64 around an IPv6 one, since a
// single subscriber has all of that. It returns "" for anything else.
func networkOf(clientAddr string) string {
	addr, err := netip.ParseAddr(clientAddr)
	if withPort, portErr := netip.ParseAddrPort(clientAddr); portErr == nil {
		addr = withPort.Addr()
	} else if err != nil {
		return ""
	}
	if addr = addr.Unmap(); addr.Is4() {
		return addr.String()
	}
	return netip.PrefixFrom(addr, 64).Masked().String()
}
