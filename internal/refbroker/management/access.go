package management

import (
	"cmp"
	"crypto"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// patternMax is the size of the longest pattern of a permission or policy.
const patternMax = 4096

func (r *request) defaultQueueType() string {
	return cmp.Or(r.broker.Profile().DefaultQueueType, topology.Classic.Name)
}

func (r *request) describeVhost(v topology.Vhost) object {
	queueType := cmp.Or(v.DefaultQueueType, r.defaultQueueType())
	return object{
		"name": v.Name, "description": v.Description, "tags": words(v.Tags), "default_queue_type": queueType,
		"metadata": object{"description": v.Description, "tags": words(v.Tags), "default_queue_type": queueType},
		"tracing":  false, "protected_from_deletion": false, "cluster_state": object{nodeName: "running"},
	}
}

func listVhosts(r *request) (any, error) {
	visible := slices.DeleteFunc(r.broker.Vhosts(), func(v topology.Vhost) bool { return !r.monitors() && !r.mayEnter(v.Name) })
	return r.pages(each(visible, r.describeVhost), "name")
}

func showVhost(r *request) (any, error) {
	v, exists := r.broker.Vhost(r.vhost())
	return found(v, exists, r.describeVhost)
}

func putVhost(r *request) (any, error) { return nil, r.setVhost(r.vhost(), r.body) }

func (r *request) setVhost(name string, f *fields) error {
	v := topology.Vhost{
		Name: name, Description: f.text("description"), Tags: f.words("tags"),
		DefaultQueueType: cmp.Or(f.text("default_queue_type"), f.text("defaultqueuetype")),
	}
	if v.DefaultQueueType == "undefined" {
		v.DefaultQueueType = ""
	}
	switch tracing := f.flag("tracing"); {
	case f.err != nil:
		return f.err
	case tracing:
		return notModelled("tracing")
	case v.DefaultQueueType == topology.Stream.Name:
		return notModelled("streams")
	case v.DefaultQueueType != "" && topology.QueueTypeNamed(v.DefaultQueueType) == nil:
		return badRequest("%.100q is no type of queue", v.DefaultQueueType)
	case name == "" || len(name) > wire.MaxShortString:
		return badRequest("a client can only name a vhost of 1 to %d bytes", wire.MaxShortString)
	}
	_, existed := r.broker.Vhost(name)
	if r.broker.SetVhost(v); existed {
		return nil
	}
	return r.broker.SetPermission(topology.FullPermission(r.user.Name, name))
}

func deleteVhost(r *request) (any, error) {
	r.broker.DeleteVhost(r.vhost())
	return nil, nil
}

func describeUser(user topology.User) object {
	row := object{"name": user.Name, "tags": words(user.Tags), "limits": object{}, "password_hash": base64.StdEncoding.EncodeToString(user.PasswordHash)}
	for name, algorithm := range topology.HashAlgorithms {
		if algorithm == cmp.Or(user.Algorithm, crypto.SHA256) {
			row["hashing_algorithm"] = name
		}
	}
	return row
}

func listUsers(r *request) (any, error) { return r.pages(each(r.broker.Users(), describeUser), "name") }

func listUsersWithoutPermissions(r *request) (any, error) {
	permitted := map[string]bool{}
	for _, p := range r.broker.Permissions() {
		permitted[p.User] = true
	}
	return r.pages(each(slices.DeleteFunc(r.broker.Users(), func(u topology.User) bool { return permitted[u.Name] }), describeUser), "name")
}

func showUser(r *request) (any, error) {
	user, exists := r.broker.User(r.names["user"])
	return found(user, exists, describeUser)
}

func whoami(r *request) (any, error) {
	return object{"name": r.user.Name, "tags": words(r.user.Tags), "is_internal_user": true}, nil
}

func putUser(r *request) (any, error) {
	if err := r.refuseProtected(); err != nil {
		return nil, err
	}
	return nil, r.setUser(r.names["user"], r.body)
}

func (r *request) refuseProtected() error {
	if user, _ := r.broker.User(r.names["user"]); user.HasTag("protected") {
		return badRequest("Protected users cannot be modified via the HTTP API")
	}
	return nil
}

// setUser leaves a user for whom the body gives no password without one, as RabbitMQ does.
func (r *request) setUser(name string, f *fields) error {
	user := topology.User{Name: name, Tags: f.words("tags")}
	if !f.has("tags") && f.flag("administrator") {
		user.Tags = []string{administrator}
	}
	switch {
	case !f.has("tags") && !f.has("administrator"):
		f.fail("tags_not_present")
	case f.has("password") && f.has("password_hash"):
		f.fail("both_password_and_password_hash_are_provided")
	case f.has("password_hash"):
		user.PasswordHash, user.Algorithm = f.base64("password_hash"), crypto.SHA256
		if algorithm := f.text("hashing_algorithm"); algorithm != "" {
			// An unknown one matches no password.
			user.Algorithm = topology.HashAlgorithms[algorithm]
		}
	case f.has("password"):
		user.SetPassword(f.text("password"))
	}
	switch limits := f.object("limits"); {
	case f.err != nil:
		return f.err
	case len(limits) > 0:
		return notModelled("the limits of users")
	}
	r.broker.SetUser(user)
	return nil
}

func deleteUser(r *request) (any, error) {
	err := r.refuseProtected()
	if err == nil {
		r.broker.DeleteUser(r.names["user"])
	}
	return nil, err
}

func deleteUsers(r *request) (any, error) {
	r.body.require("users")
	for _, name := range read[[]any](r.body, "users", "a list") {
		r.broker.DeleteUser(fmt.Sprint(name))
	}
	return nil, r.body.err
}

func describePermission(p topology.Permission) object {
	return object{"user": p.User, "vhost": p.Vhost, "configure": p.Configure, "write": p.Write, "read": p.Read}
}

func listPermissions(r *request) (any, error) {
	user, ofUser := r.names["user"]
	if _, exists := r.broker.User(user); ofUser && !exists {
		return nil, errNotFound
	}
	return r.list(each(slices.DeleteFunc(r.broker.Permissions(), func(p topology.Permission) bool {
		return ofUser && p.User != user || r.vhost() != "" && p.Vhost != r.vhost()
	}), describePermission))
}

func showPermission(r *request) (any, error) {
	p, exists := r.broker.Permission(r.names["user"], r.vhost())
	return found(p, exists, describePermission)
}

func putPermission(r *request) (any, error) {
	return nil, r.setPermission(r.names["user"], r.vhost(), r.body)
}

func (r *request) setPermission(user, vhost string, f *fields) error {
	_, userExists := r.broker.User(user)
	if _, vhostExists := r.broker.Vhost(vhost); !userExists || !vhostExists {
		return badRequest("vhost_or_user_not_found")
	}
	f.require("configure", "write", "read")
	p := topology.Permission{User: user, Vhost: vhost, Configure: f.pattern("configure"), Write: f.pattern("write"), Read: f.pattern("read")}
	if f.err != nil {
		return f.err
	}
	return r.broker.SetPermission(p)
}

func (f *fields) pattern(key string) string {
	pattern := f.text(key)
	if len(pattern) > patternMax {
		f.fail("%q is longer than the limit of %d bytes", key, patternMax)
	}
	return pattern
}

func deletePermission(r *request) (any, error) {
	r.broker.ClearPermission(r.names["user"], r.vhost())
	return nil, nil
}
