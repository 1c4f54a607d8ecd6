package view_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/app/view"
)

func TestPerNoun(t *testing.T) {
	for per, want := range map[string]string{
		"args.order": "order", "args.order_id": "order", "args.orderId": "order", "facts.order.id": "order", "args.cost_centre": "cost centre",
		"requester.id": "requester", "args.to": "recipient", "args.id": "", "args.order + args.shop": "", `"all"`: "",
	} {
		assert.Equal(t, want, view.PerNoun(per), per)
	}
}
