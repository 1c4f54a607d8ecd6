package notify

import (
	"context"
	"errors"
	"slices"

	"countersign/internal/store"
)

// digest is the content of a letter, each thing once.
type digest struct {
	news             []item // of loans, comments and stranded calls
	waiting, decided []item
	fresh            bool // some of those waiting are news, not reminders
}

func (d digest) items() []item { return slices.Concat(d.news, d.waiting, d.decided) }

func (d digest) empty() bool { return len(d.items()) == 0 }

// topic is equal for notices that would say the same.
type topic struct {
	kind store.NoticeKind
	id   string
}

func topicOf(notice store.Notice) topic {
	switch notice.Kind {
	case store.NoticeReminder:
		return topic{store.NoticeWaiting, notice.CallID}
	case store.NoticeLoan:
		return topic{notice.Kind, notice.Event}
	case store.NoticeStranded:
		return topic{kind: notice.Kind} // one item counts them all
	}
	return topic{notice.Kind, notice.CallID}
}

// digestFor takes the notices of one letter, of which there is at least one.
func (n *notifier) digestFor(ctx context.Context, notices []store.Notice) (d digest, err error) {
	p, takesEmail, err := n.recipient(ctx, notices[0].Email)
	if !takesEmail {
		return d, err
	}
	told := map[topic]bool{}
	for _, notice := range notices {
		if told[topicOf(notice)] {
			continue
		}
		it, err := n.itemFor(ctx, p, notice)
		if err != nil && !errors.Is(err, errErased) {
			return d, err
		}
		if it != nil {
			d.add(notice.Kind, *it)
			told[topicOf(notice)] = true
		}
	}
	slices.Reverse(d.decided) // a long letter is cut, and the latest matter most
	return d, nil
}

func (d *digest) add(kind store.NoticeKind, it item) {
	switch kind {
	case store.NoticeWaiting, store.NoticeReminder:
		d.waiting, d.fresh = append(d.waiting, it), d.fresh || kind == store.NoticeWaiting
	case store.NoticeDecided:
		d.decided = append(d.decided, it)
	default:
		d.news = append(d.news, it)
	}
}

// itemFor puts a notice into words. It returns nil if that is no longer true, or not the person's to know.
func (n *notifier) itemFor(ctx context.Context, p person, notice store.Notice) (*item, error) {
	if notice.Kind == store.NoticeLoan {
		return n.loanItem(ctx, p, notice.Event)
	}
	c, err := n.call(ctx, notice.CallID)
	if err != nil {
		return nil, err
	}
	switch notice.Kind {
	case store.NoticeDecided:
		return new(n.decidedItem(c)), nil
	case store.NoticeComment:
		return n.commentItem(p, c), nil
	case store.NoticeStranded:
		return n.strandedItem(ctx, p, c)
	}
	grant, waits := n.grantToDecide(p, c)
	if !waits {
		return nil, nil
	}
	it := n.waitingItem(c)
	it.add("You decide for", grant.For)
	return &it, nil
}
