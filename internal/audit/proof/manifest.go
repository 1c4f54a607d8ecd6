package proof

import "countersign/internal/approval"

// Export is the Data of a log.exported event.
type Export struct {
	Format  string             `json:"format"`
	Filters approval.LogFilter `json:"filters"`
}
