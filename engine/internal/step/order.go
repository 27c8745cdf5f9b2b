package step

// An Order is the part of a step whose write an operator may act on, and then take away.
type Order struct {
	Consumed bool `json:"consumed" doc:"An operator takes the write as an order, and then removes or changes it. It is made once and need not last. An undo withdraws it only while it is pending, and puts no older order back."`
}
