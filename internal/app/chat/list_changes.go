package chat

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"countersign/web/templates"
)

// sentList remembers the items of a list that a stream has sent, by their elements' ids.
type sentList map[string]sentItem

type sentItem struct {
	position int
	digest   [sha256.Size]byte
}

// item is an element of a list, or stands for a stretch of them that the browser has.
type item[T any] interface {
	ElementID() string
	Keeping(templates.Kept) T
}

// changes returns the list with a stand-in for each stretch that was sent just so, and remembers it.
func changes[T item[T]](sent *sentList, items []T) ([]T, error) {
	var changed []T
	var stretch templates.Kept
	now := make(sentList, len(items))
	for i, it := range items {
		content, err := json.Marshal(it)
		if err != nil {
			return nil, fmt.Errorf("compare a list: %w", err)
		}
		id := it.ElementID()
		now[id] = sentItem{i, sha256.Sum256(content)}
		switch was := (*sent)[id]; {
		case was.digest != now[id].digest:
			stretch, changed = templates.Kept{}, append(changed, it)
		case stretch.Last != "" && (*sent)[stretch.Last].position == was.position-1:
			stretch.Last = id
			changed[len(changed)-1] = it.Keeping(stretch)
		default:
			stretch = templates.Kept{First: id, Last: id}
			changed = append(changed, it.Keeping(stretch))
		}
	}
	*sent = now
	return changed, nil
}
