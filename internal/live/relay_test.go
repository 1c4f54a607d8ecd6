package live_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/live"
)

// news returns what the relay has to tell, without waiting.
func news(t *testing.T, r *live.Relay) []string {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	payloads, err := r.Next(done)
	require.NoError(t, err)
	return payloads
}

func TestRelayCarriesTopicsAndDraftsInSmallPackets(t *testing.T) {
	here, there := live.NewHub(), live.NewHub()
	from, to := live.NewRelay(here), live.NewRelay(there)
	carry := func() {
		for _, payload := range news(t, from) {
			assert.Less(t, len(payload), 8000, "the limit of NOTIFY")
			require.NoError(t, to.Receive(payload))
		}
	}
	woken, other := there.Subscribe(live.Run("999")), there.Subscribe(live.Inbox)
	for i := range 1000 {
		here.Publish(live.Run(fmt.Sprint(i)))
	}
	long := strings.Repeat("<é\x01", 3000)
	for _, draft := range []string{"Hello", "Hello " + long, "Second try", ""} {
		here.SetDraft("c", "q", draft)
		carry()
		assert.Equal(t, draft, there.DraftOf("c"))
	}
	assert.Len(t, woken.C, 1)
	assert.Empty(t, other.C)
	assert.Empty(t, news(t, to), "what was received is not sent on")

	here.SetDraft("c", "q", "Lost")
	news(t, from)
	here.SetDraft("c", "q", "Lost and found")
	carry()
	assert.Empty(t, there.DraftOf("c"), "a draft is never shown with a gap")

	here.SetDraft("c", "first", "Hello")
	carry()
	here.SetDraft("c", "second", "Hello again")
	here.SetDraft("c", "first", "")
	carry()
	question, text := there.DraftWithQuestion("c")
	assert.Equal(t, "second: Hello again", question+": "+text, "a request that ends late leaves the next one's draft alone")
}
