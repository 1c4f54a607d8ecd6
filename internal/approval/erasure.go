package approval

import "time"

// Erasure is the Data of a log.erased event.
type Erasure struct {
	Conversations int       `json:"conversations"`
	Calls         int       `json:"calls"`
	Events        []int64   `json:"events"`           // the ids of those whose content went
	Signature     string    `json:"signature"`        // of Events, by the audit key
	Person        string    `json:"person,omitempty"` // a mark that only the database's secret can match to an address
	Before        time.Time `json:"before,omitzero"`  // of an erasure by age
}
