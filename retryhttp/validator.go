package retryhttp

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// dateResolution is how far apart two writes can be and give a file the same
	// date. HTTP has whole seconds, and some file systems only even ones.
	dateResolution = 2 * time.Second
	// safeAge is how old a file must be for its date alone to identify it. It
	// allows for a date from another clock than the server's, and for a server
	// that keeps files open.
	safeAge = time.Minute
)

// A validator is the headers that tell one version of a file from another. They
// are slow to parse, so they stay text until a download needs them.
type validator struct{ etag, modified, date, age string }

// hasValidator is a quick test that validatorOf has something to find.
func hasValidator(h http.Header) bool { return h["Etag"] != nil || h["Last-Modified"] != nil }

func validatorOf(h http.Header) validator {
	v := validator{etag: first(h, "Etag"), modified: first(h, "Last-Modified")}
	if v.etag != "" || v.modified != "" {
		v.date, v.age = first(h, "Date"), first(h, "Age")
	}
	return v
}

// present reports whether v has an ETag that is not weak, or else a date. HTTP
// does not allow a date in place of a weak ETag.
func (v validator) present() bool {
	if v.etag == "" {
		return v.modified != "" && v.date != ""
	}
	return v.tag() != "" && !strings.HasPrefix(v.tag(), "W/") && !strings.HasPrefix(v.tag(), "w/")
}

// tag returns the ETag without its quotes, which some stores leave out.
func (v validator) tag() string { return strings.Trim(v.etag, `"`) }

func (v validator) quoted() bool {
	return len(v.etag) > 2 && v.etag[0] == '"' && v.etag[len(v.etag)-1] == '"'
}

// strong reports whether a validator that is present allows a resumption.
func (v validator) strong() bool {
	return v.etag != "" || v.fileAge(v.modifiedAt()) >= safeAge
}

// matches reports whether a later response's validator names the same version.
// An ETag with no quotes promises nothing, so there the dates must agree too.
func (v validator) matches(later validator) bool {
	sameDate := v.modified == later.modified || !v.modifiedAt().IsZero() && v.modifiedAt().Equal(later.modifiedAt())
	if v.etag == "" {
		return later.etag == "" && sameDate
	}
	return v.tag() == later.tag() && (v.quoted() || sameDate)
}

// ifRange returns the value for If-Range. It is empty for a form that HTTP does
// not allow, to which many servers would answer with the whole file.
func (v validator) ifRange() string {
	if v.quoted() {
		return v.etag
	}
	if _, err := http.ParseTime(v.modified); err == nil && v.etag == "" {
		return v.modified
	}
	return ""
}

// dateOnly reports whether v says no more of a file of this size than when it
// was written, so that other contents with that date would have it too.
func (v validator) dateOnly(size int64) bool {
	return v.etag == "" || !v.nginxDate(size).IsZero()
}

// recent reports whether the file was so new that another write could still get
// the same validator. That holds for any ETag, since it may be made of the date.
func (v validator) recent(size int64) bool {
	if v.dateOnly(size) {
		return v.fileAge(cmp.Or(v.nginxDate(size), v.modifiedAt())) < safeAge
	}
	return v.modified != "" && v.fileAge(v.modifiedAt()) <= dateResolution
}

// nginxDate returns the date in an ETag of nginx's form, which is the seconds
// since 1970 and the size, in hex. For any other it returns the zero time.
func (v validator) nginxDate(size int64) time.Time {
	date, rest, _ := strings.Cut(v.tag(), "-")
	if rest == "" || rest != strconv.FormatInt(size, 16) {
		return time.Time{}
	}
	seconds, err := strconv.ParseUint(date, 16, 40)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0)
}

// modifiedAt returns Last-Modified, or the zero time.
func (v validator) modifiedAt() time.Time { return dateOrZero(v.modified) }

// fileAge returns how old the file was when the origin server sent it, or zero
// if that is unknown.
func (v validator) fileAge(modified time.Time) time.Duration {
	sent := dateOrZero(v.date)
	if modified.IsZero() || sent.IsZero() {
		return 0
	}
	age := sent.Sub(modified)
	// A cache may have replaced Date with its own, unless the file is newer than
	// that would make the response.
	if cached := parseOffset(v.age); cached > 0 && cached <= int64((age+dateResolution)/time.Second) {
		age -= time.Duration(cached) * time.Second
	}
	return age
}

// dateOrZero returns the zero time for a date that is missing or malformed.
func dateOrZero(text string) (date time.Time) {
	if text != "" {
		date, _ = parseDate(text)
	}
	return date
}

// first is Header.Get for a name that is already canonical.
func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
