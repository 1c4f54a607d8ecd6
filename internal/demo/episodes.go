package demo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"countersign/internal/approval"
	"countersign/internal/demo/shop"
	"countersign/internal/engine"
)

// episode is one request of the history, and what people did about it.
type episode struct {
	at       time.Time
	order    string // its owner is the requester
	text     string // said in the chat or, with a tool, the context of a call from the returns desk
	tool     string
	args     string
	reviews  []review
	comments []comment
	expires  bool
}

type review struct {
	minutes float64 // after the request
	by      string  // empty for the requester
	engine.NewReview
}

type comment struct {
	minutes  float64 // after the request
	by, text string  // by is empty for the requester
}

func approve(minutes float64, by, note string) review {
	return review{minutes, by, engine.NewReview{Action: approval.Approve, Note: note}}
}

func reject(minutes float64, by, reason string) review {
	return review{minutes, by, engine.NewReview{Action: approval.Reject, Reason: reason}}
}

func edit(minutes float64, by, order, amount, reason string) review {
	return review{minutes, by, engine.NewReview{Action: approval.Edit, Arguments: json.RawMessage(refundOf(order, amount)), Reason: reason}}
}

func refundOf(order, amount string) string {
	return fmt.Sprintf(`{"order":%q,"amount":%s}`, order, amount)
}

func chat(at time.Time, order, text string, reviews ...review) episode {
	return episode{at: at, order: order, text: text, reviews: reviews}
}

func unanswered(e episode) episode {
	e.expires = true
	return e
}

func discussed(e episode, comments ...comment) episode {
	e.comments = comments
	return e
}

const historyDays = 28

// workingHour returns a time on an earlier day.
func workingHour(now time.Time, daysAgo int, hour float64) time.Time {
	return now.UTC().Truncate(24*time.Hour).AddDate(0, 0, -daysAgo).Add(time.Duration(hour * float64(time.Hour)))
}

// decided returns the requests that needed a person, or went wrong.
func decided(now time.Time) []episode {
	day := func(daysAgo int, hour float64) time.Time { return workingHour(now, daysAgo, hour) }
	return []episode{
		chat(day(27, 10.2), "2001", "The boiler had to be replaced in the first week. Please refund 2400 on order 2001.",
			approve(14, manager, "The technician's report confirms it.")),
		chat(day(25, 14.6), "2005", "The fridge has a dent in its side. Refund 3900 on order 2005, please.",
			edit(38, manager2, "2005", "600", "The fridge works, so we refund the damage and not the whole price.")),
		chat(day(23, 9.4), "2002", "Refund 300 on order 2003"),
		chat(day(22, 11.1), "2003", "The roaster's drum is cracked and you have collected it. Please refund 18000 on order 2003.",
			approve(21, manager, "Back in the warehouse."), approve(190, director, "")),
		chat(day(20, 15.3), "2004", "Please email the invoice for order 2004 to bookkeeper@example.org", approve(6, manager2, "")),
		unanswered(chat(day(18, 16.8), "2007", "The counter is a shade darker than the sample. Refund 2500 on order 2007.")),
		chat(day(16, 10.7), "2009", "I found it cheaper elsewhere, so refund 4000 on order 2009.",
			reject(52, manager, "We don't match prices after delivery.")),
		chat(day(15, 13.2), shop.ExpiredCard, "The hopper lid was missing. Refund 45 on order 2010."),
		chat(day(13, 9.9), "2013", "The fridge is too loud. Refund 1900 on order 2013."),
		chat(day(13, 10.1), "2013", "Refund 1900 on order 2013",
			reject(17, manager2, "We have already refunded 1,900 EUR for this today.")),
		chat(day(13, 15.2), "2003", "Then refund 1950 on order 2003 for the collection costs."),
		chat(day(12, 9.6), "2018", "Deliver order 2018 to 5 Example Lane, Sampleford", approve(31, manager, "")),
		chat(day(11, 12.4), "2022", "We ordered the wrong size. Cancel order 2022.", approve(1, "", "")),
		chat(day(10, 14.1), "2006", "Refund 900 on order 2006"),
		chat(day(9, 11.5), "1005", "Six cups arrived broken. Please refund 32.50 on order 1005."),
		chat(day(8, 15.7), "2015", "The counter was fitted two weeks late. I'd like a refund of 5000 on order 2015.",
			edit(64, manager, "2015", "2500", "Our terms give 10% for each week of delay.")),
		chat(day(7, 16.4), "2014", "Email the invoice for order 2014 to partner@example.org", approve(0.07, manager2, "")),
		unanswered(chat(day(6, 17.1), "2012", "Email the invoice for order 2012 to office@example.org")),
		chat(day(5, 10.3), "2021", "Please deliver order 2021 to 40 Example Quay, Sampleford", approve(9, manager2, "Confirmed by phone.")),
		chat(day(4, 11.2), "2009", "The pump failed and we paid for the repair ourselves. Refund 2100 on order 2009.",
			edit(23, manager, "2009", "2280", "We also cover the call-out charge.")),
		chat(day(3, 13.8), "2017", "One of the two groups leaks. Refund 3100 on order 2017.", approve(27, manager, "")),
		chat(day(1, 11.6), shop.SilentProvider, "The cartridges were past their date. Refund 180 on order 2016."),
	}
}

// usAway is when the US manager went away. The loan of their role to the EU manager lasts two weeks.
func usAway(now time.Time) time.Time { return workingHour(now, 6, 17) }

// regional returns a question, an escalation, a decision by a loan, and a standing approval with its first use.
func regional(now time.Time) []episode {
	day := func(daysAgo int, hour float64) time.Time { return workingHour(now, daysAgo, hour) }
	andMore := approve(18, euManager, "The fitter's quote covers all four panels.")
	andMore.Standing = &engine.NewStanding{For: "7d", UpTo: "2500", Uses: new(3)}
	return []episode{
		discussed(chat(day(9, 14.3), "2073", "The steam wand has stopped working. Please refund 2200 on order 2073.", approve(55, usManager, "")),
			comment{11, usManager, "Has a technician looked at it?"}, comment{34, "", "Yes, on Monday. The valve has to be replaced."}),
		chat(day(6, 9.2), "2024", "Deliver order 2024 to 12 Example Square, Sampleford", approve(48, dutyLead, "The van leaves at noon.")),
		chat(day(4, 15.1), "2075", "The cooling tray arrived bent. Please refund 2600 on order 2075.", approve(26, euManager, "")),
		chat(day(2, 10.4), "2079", "The first of the counter's four panels has warped. Please refund 2400 on order 2079.", andMore),
		chat(day(1, 14.2), "2079", "Another panel has warped. Please refund 2300 on order 2079."),
	}
}

// waiting returns what the inbox starts with.
func waiting(now time.Time) []episode {
	ago := func(minutes time.Duration) time.Time { return now.Add(-minutes * time.Minute) }
	return []episode{
		chat(ago(200), "2011", "The roaster has failed for the third time and we are sending it back. Please refund 16500 on order 2011.",
			approve(45, manager2, "Three repair visits are on file.")),
		{
			at: ago(95), order: "2023", tool: "change_address", args: `{"order":"2023","address":"Unit 7, Example Freight Park, Sampleport"}`,
			text: "A caller asked for the counter to go to a freight depot instead. They knew the order number, but called from a new phone.",
		},
		chat(ago(40), "2020", "Please email insurer@example.org saying The beans in order 2020 were soaked in transit, and the shop accepts full responsibility."),
		discussed(chat(ago(12), "2007", "The counter top has split along the joint. Please refund 3200 on order 2007."),
			comment{4, euManager, "Can the counter still be used?"}, comment{9, "", "Only one half of it."}),
	}
}

// routine returns the small refunds that the rules let through, the same ones at every start.
func routine(now time.Time) []episode {
	random := rand.New(rand.NewPCG(1, 2))
	causes := []string{"Damaged in transit.", "A part was missing.", "Delivered late.", "Delivery was charged twice."}
	var episodes []episode
	for daysAgo := historyDays; daysAgo > 0; daysAgo-- {
		count := 1 + random.IntN(2)
		for range count {
			order, amount := strconv.Itoa(2025+len(episodes)), fmt.Sprint(float64(24+random.IntN(440))/2)
			episodes = append(episodes, episode{
				at: workingHour(now, daysAgo, 8+9*random.Float64()), order: order,
				tool: "issue_refund", args: refundOf(order, amount), text: causes[random.IntN(len(causes))],
			})
		}
	}
	return episodes
}
