package httpdoor

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
)

func TestGuestsLeaveSeatsForStaff(t *testing.T) {
	streams := NewStreams()
	guest := func(i int) approval.Actor { return approval.Actor{Guest: &approval.Guest{Requester: strconv.Itoa(i)}} }
	user := func(i int) approval.Actor { return approval.Actor{Email: strconv.Itoa(i)} }
	fill := func(actor func(int) approval.Actor) (seats []Seat) {
		for {
			seat, err := streams.Admit(actor(len(seats)))
			if err != nil {
				assert.Equal(t, approval.RateLimited, approval.CodeOf(err))
				return seats
			}
			seats = append(seats, seat)
		}
	}
	guests := fill(guest)
	require.Len(t, guests, 4000)
	assert.Len(t, fill(user), 1000)
	guests[0].Leave()
	assert.Len(t, fill(guest), 1)
}
