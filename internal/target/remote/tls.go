package remote

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"

	"github.com/conform/conform/internal/text"
)

const maxPEMSize = 16 << 20

var tlsParameters = []string{"cacertfile", "certfile", "keyfile", "server_name_indication", "verify"}

func tlsConfig(host string, parameters url.Values) (*tls.Config, error) {
	config := &tls.Config{ServerName: cmp.Or(parameters.Get("server_name_indication"), host), MinVersion: tls.VersionTLS12}
	switch parameters.Get("verify") {
	case "", "verify_peer":
	case "verify_none":
		config.InsecureSkipVerify = true
	default:
		return nil, errors.New("verify must be verify_peer or verify_none")
	}
	if path := parameters.Get("cacertfile"); path != "" {
		certificates, err := text.ReadFile(path, maxPEMSize)
		if err != nil {
			return nil, fmt.Errorf("cacertfile: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("cacertfile: %s holds no PEM certificate", path)
		}
	}
	if certFile, keyFile := parameters.Get("certfile"), parameters.Get("keyfile"); certFile != "" || keyFile != "" {
		// One file may hold both.
		identity, err := tls.LoadX509KeyPair(cmp.Or(certFile, keyFile), cmp.Or(keyFile, certFile))
		if err != nil {
			return nil, fmt.Errorf("certfile and keyfile: %w", err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	return config, nil
}
