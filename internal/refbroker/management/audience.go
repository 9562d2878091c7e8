package management

import "net/http"

// The tags that give a user more than "management" does.
const (
	administrator = "administrator"
	monitoring    = "monitoring"
	policymaker   = "policymaker"
)

// audience refuses the users to whom a route is closed.
type audience func(*request) error

func onlyIf(allowed bool, otherwise string) error {
	if allowed {
		return nil
	}
	return notAuthorised(otherwise)
}

func anyUser(*request) error { return nil }

func administrators(r *request) error { return onlyIf(r.administers(), "Not administrator user") }

func monitors(r *request) error { return onlyIf(r.monitors(), "Not monitor user") }

func vhostUsers(r *request) error {
	return onlyIf(r.reachesVhost(), "User not authorised to access virtual host")
}

func policymakers(r *request) error {
	return onlyIf(r.user.HasTag(administrator, policymaker) && r.reachesVhost(), "User not authorised to access object")
}

// owners admits a user to that user's own connections. A monitor may see the others, and an administrator close them.
func owners(r *request) error {
	owner := r.names["user"]
	if owner == "" {
		for _, c := range r.connections() {
			owner = c.User
		}
	}
	allowed := r.administers() || r.monitors() && r.Method != http.MethodDelete || owner == r.user.Name
	return onlyIf(allowed, "User not authorised to access object")
}

func (r *request) administers() bool { return r.user.HasTag(administrator) }

func (r *request) monitors() bool { return r.user.HasTag(administrator, monitoring) }

func (r *request) mayEnter(vhost string) bool {
	_, permitted := r.broker.Permission(r.user.Name, vhost)
	return permitted
}

// reachesVhost also holds if the path names no vhost that exists.
func (r *request) reachesVhost() bool {
	return r.administers() || !r.vhostExists() || r.mayEnter(r.vhost())
}

func (r *request) vhost() string { return r.names["vhost"] }

func (r *request) vhostExists() bool {
	_, exists := r.broker.Vhost(r.vhost())
	return exists
}

// namesMissingVhost reports whether the path has a vhost, and it does not exist.
func (r *request) namesMissingVhost() bool {
	_, named := r.names["vhost"]
	return named && !r.vhostExists()
}

// vhosts gives the one in the path, or else those that the user may enter, or all.
func (r *request) vhosts(all bool) (names []string) {
	if name, named := r.names["vhost"]; named {
		return []string{name}
	}
	for _, v := range r.broker.Vhosts() {
		if all || r.mayEnter(v.Name) {
			names = append(names, v.Name)
		}
	}
	return names
}
