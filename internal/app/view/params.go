package view

import (
	"net/url"
	"slices"
	"strconv"
)

// Link returns the path with names and values as its query. Empty values are left out.
func Link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// Revision reads the revision that a page showed. Without one it is the first, as in the API.
func Revision(text string) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return 1
}

// Before reads a link's place in a conversation. Without one, or for one that is not ours, it returns 0.
func Before(param string) int {
	n, err := strconv.ParseInt(param, 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}
