// Package verdicts asks whether the program tells the truth. From a seed it draws
// an untidy cluster, a runbook and something that happens meanwhile. It plans,
// runs and rolls back through the command line, and an oracle that shares no code
// with the engine judges each verdict by reading the cluster.
package verdicts
