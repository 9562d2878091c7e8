package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/text"
)

// explain turns a failed login into one line. The connection is nil if the socket never opened.
func (e Endpoint) explain(conn *client.Conn, err error) error {
	var cause string
	switch {
	case errors.Is(err, context.Canceled):
		cause = "interrupted"
	case conn == nil:
		cause = e.explainDial(err)
	case conn.Start == nil:
		cause = e.explainGreeting(conn, err)
	default:
		cause = e.explainLogin(conn, err)
	}
	// A peer's words are quoted here, and it may have echoed what it was sent.
	if secret := e.Login.Password; len(secret) > 3 && secret != e.Login.User {
		cause = strings.ReplaceAll(cause, secret, "***")
	}
	return errors.New(text.Line(fmt.Sprintf("cannot use %v: %s", e, cause)))
}

func (e Endpoint) explainDial(err error) string {
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("its certificate was not accepted (%v); see the URL parameters cacertfile and server_name_indication", failure.Err)
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host name did not resolve: " + failure.Err
	}
	failure, _ := errors.AsType[*net.OpError](err)
	switch {
	case os.IsTimeout(err):
		return fmt.Sprintf("no connection within %v", e.dialTimeout)
	case failure != nil && failure.Op == "dial":
		return strings.TrimPrefix(failure.Err.Error(), "connect: ") + "; is the broker running?"
	}
	return fmt.Sprintf("the TLS handshake failed (%v); if the port is not for TLS, use amqp://", err)
}

func (e Endpoint) explainGreeting(conn *client.Conn, err error) string {
	hint := "; check the port, and use amqps:// if it is for TLS"
	if e.TLS != nil {
		hint = "; check the port, and whether it wants a client certificate (certfile and keyfile)"
	}
	switch {
	case conn.Header != nil:
		return fmt.Sprintf("it does not speak AMQP 0-9-1: it answered with %q", conn.Header)
	case errors.Is(err, client.ErrTimeout):
		return fmt.Sprintf("it does not speak AMQP 0-9-1: it sent no greeting within %v%s", e.dialTimeout, hint)
	}
	return fmt.Sprintf("it does not speak AMQP 0-9-1: %v%s", cmp.Or(conn.Err(), err), hint)
}

func (e Endpoint) explainLogin(conn *client.Conn, err error) string {
	if mechanism := cmp.Or(e.Login.Mechanism, "PLAIN"); conn.Tune == nil && !slices.Contains(strings.Fields(conn.Start.Mechanisms), mechanism) {
		return fmt.Sprintf("it offers the login mechanisms %.200q but not %s; see the URL parameter auth_mechanism",
			conn.Start.Mechanisms, cmp.Or(strings.Join(e.mechanisms, " or "), mechanism))
	}
	said := err.Error()
	if unexpected, ok := errors.AsType[*client.UnexpectedError](err); ok {
		refusal, ok := unexpected.Got.Method.(*wire.ConnectionClose)
		if !ok {
			return "the handshake failed: " + said
		}
		said = fmt.Sprintf("%d %s", refusal.ReplyCode, refusal.ReplyText)
	} else if _, lost := errors.AsType[*client.LostError](err); !lost {
		return "the handshake failed: " + said
	}
	if conn.Tune != nil {
		return fmt.Sprintf("it refused the vhost %q (%s)", e.Login.Vhost, said)
	}
	return fmt.Sprintf("it refused the login of user %q (%s); check the password, in the URL or in %s", e.Login.User, said, PasswordVariable)
}
