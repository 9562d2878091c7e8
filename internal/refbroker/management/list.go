package management

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const defaultPageSize, pageSizeMax = 100, 500

// each describes every item. The result is never null in JSON.
func each[T any](items []T, describe func(T) object) []object {
	rows := make([]object, 0, len(items))
	for _, item := range items {
		rows = append(rows, describe(item))
	}
	return rows
}

// found gives a description, or 404.
func found[T any](item T, exists bool, describe func(T) object) (any, error) {
	if !exists {
		return nil, errNotFound
	}
	return describe(item), nil
}

// inVhosts gathers the rows of each vhost that the request may see.
func (r *request) inVhosts(rowsOf func(vhost string) []object) []object {
	rows := []object{}
	for _, vhost := range r.vhosts(r.administers()) {
		rows = append(rows, rowsOf(vhost)...)
	}
	return rows
}

// list answers with rows, as the parameters sort, sort_reverse and columns ask. The keys give the usual order.
func (r *request) list(rows []object, keys ...string) (any, error) {
	if r.namesMissingVhost() {
		return nil, errNotFound
	}
	return each(r.sorted(rows, keys), r.columnsOf), nil
}

// pages is list for a route that also takes page, page_size, name and use_regex.
func (r *request) pages(rows []object, keys ...string) (any, error) {
	if !r.query.Has("page") || r.namesMissingVhost() {
		return r.list(rows, keys...)
	}
	page, pageErr := strconv.Atoi(r.query.Get("page"))
	size, sizeErr := strconv.Atoi(cmp.Or(r.query.Get("page_size"), strconv.Itoa(defaultPageSize)))
	pattern := r.query.Get("name")
	if r.query.Get("use_regex") != "true" {
		pattern = regexp.QuoteMeta(pattern)
	}
	picks, patternErr := regexp.Compile("(?i)" + pattern)
	switch {
	case cmp.Or(pageErr, sizeErr, patternErr) != nil:
		return nil, badRequest("Pagination parameters are invalid")
	case page < 1 || size < 1 || size > pageSizeMax:
		return nil, failure(http.StatusBadRequest, "invalid_pagination_parameters",
			fmt.Sprintf("Invalid pagination parameters: page number %d, page size %s", page, cmp.Or(r.query.Get("page_size"), "undefined")))
	}
	total := len(rows)
	rows = slices.DeleteFunc(r.sorted(rows, keys), func(row object) bool { return !picks.MatchString(fmt.Sprint(row["name"])) })
	if page-1 > len(rows)/size {
		return nil, failure(http.StatusBadRequest, "page_out_of_range",
			fmt.Sprintf("Page out of range, page: %d page size: %d, len: %d", page, size, len(rows)))
	}
	items := each(rows[(page-1)*size:min(page*size, len(rows))], r.columnsOf)
	return object{
		"items": items, "item_count": len(items), "filtered_count": len(rows), "total_count": total,
		"page": page, "page_size": size, "page_count": (len(rows) + size - 1) / size,
	}, nil
}

func (r *request) sorted(rows []object, keys []string) []object {
	if first := r.query.Get("sort"); first != "" {
		keys = append([]string{first}, keys...)
	}
	slices.SortStableFunc(rows, func(a, b object) (order int) {
		for i := 0; i < len(keys) && order == 0; i++ {
			order = compareValues(valueAt(a, keys[i]), valueAt(b, keys[i]))
		}
		return order
	})
	if r.query.Get("sort_reverse") == "true" {
		slices.Reverse(rows)
	}
	return rows
}

// valueAt follows a path such as channel_details.number.
func valueAt(row object, path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if inner, isObject := row[key].(object); nested && isObject {
		return valueAt(inner, rest)
	}
	return row[key]
}

func compareValues(a, b any) int {
	if x, isNumber := a.(int); isNumber {
		y, _ := b.(int)
		return cmp.Compare(x, y)
	}
	x, isText := a.(string)
	if y, bothAre := b.(string); isText && bothAre {
		return cmp.Compare(x, y)
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// columnsOf keeps the fields that the parameter columns names, as in name,channel_details.number.
func (r *request) columnsOf(row object) object {
	if !r.query.Has("columns") {
		return row
	}
	return pick(row, strings.Split(r.query.Get("columns"), ",")...)
}

func pick(row object, paths ...string) object {
	picked, inner := object{}, map[string][]string{}
	for _, path := range paths {
		key, rest, nested := strings.Cut(path, ".")
		if _, isObject := row[key].(object); nested && isObject {
			inner[key] = append(inner[key], rest)
		} else if value, present := row[key]; present {
			picked[key] = value
		}
	}
	for key, paths := range inner {
		if picked[key] == nil {
			picked[key] = pick(row[key].(object), paths...)
		}
	}
	return picked
}

func listNothing(*request) (any, error) { return []object{}, nil }
