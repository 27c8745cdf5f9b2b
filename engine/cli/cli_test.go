package cli

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	main := func() { os.Exit(Main()) }
	testscript.Main(m, map[string]func(){"runbook": main, "kubectl-runbook": main, "crash": crash, "steer": steer})
}

// TestScripts covers the commands as far as they need no cluster.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": isJSON, "keygen": keygen},
	})
}

// exits CODE COMMAND... demands that exit code, which is -1 for death by a signal.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// json FILE demands exactly one JSON document.
func isJSON(ts *testscript.TestScript, _ bool, args []string) {
	if !json.Valid([]byte(ts.ReadFile(args[0]))) {
		ts.Fatalf("%s is not one JSON document", args[0])
	}
}

// keygen NAME writes NAME.pem and NAME.pub as openssl does.
func keygen(ts *testscript.TestScript, _ bool, args []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	text, err := encodePrivateKey(private)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pem"), text, 0o600))
	der, err := x509.MarshalPKIXPublicKey(public)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pub"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}), 0o600))
}

// crash panics in a goroutine of a process that Main has set up.
func crash() {
	Main()
	go panic("on purpose")
	select {}
}

// steer sends itself the signals that its arguments name, and says what each asked for.
func steer() {
	ctx, suspend := steerBySignals(context.Background(), func() {}, func() {})
	self, _ := os.FindProcess(os.Getpid())
	rollBack := ctx.Done()
	for _, name := range os.Args[1:] {
		_ = self.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "PIPE": syscall.SIGPIPE}[name])
		if name == "PIPE" {
			continue
		}
		select {
		case <-rollBack:
			rollBack = nil
			fmt.Print("roll back;")
		case <-suspend:
			fmt.Print("suspend;")
		}
	}
}
