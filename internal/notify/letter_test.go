package notify

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"countersign/internal/store"
)

func TestALetterWaitsForALullButNotForever(t *testing.T) {
	start := time.Now()
	var notices []store.Notice
	for after := time.Duration(0); after < 2*longestGathering; after += time.Second {
		at := start.Add(after)
		notices = append(notices, store.Notice{CreatedAt: at, SendBy: at.Add(longestGathering)})
		assert.Equal(t, min(after+quietPeriod, longestGathering), dueAt(notices).Sub(start))
	}
}
