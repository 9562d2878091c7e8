package control

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// RefuseWebPages keeps pages in the user's browser from driving or reading the broker.
//
// A browser marks every request of a page that could change something with Origin. It does not mark a plain read of
// the page's own origin, and a hostile name that has been made to resolve to this machine is such an origin. That
// read names the hostile host, though, so only hosts that no stranger's DNS can stand behind are served.
func RefuseWebPages(r *http.Request, hosts []string) error {
	site := r.Header.Get("Sec-Fetch-Site")
	if len(r.Header.Values("Origin")) > 0 || r.Referer() != "" || site != "" && site != "none" {
		return refusal{http.StatusForbidden, "requests from web pages are refused"}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	if _, err := netip.ParseAddr(host); err == nil || isHost("localhost") || host != "" && slices.ContainsFunc(hosts, isHost) {
		return nil
	}
	return refusal{http.StatusForbidden, fmt.Sprintf("the host %q is refused; use an IP address, or allow it with --control-host", host)}
}
