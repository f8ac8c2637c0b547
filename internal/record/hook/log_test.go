package hook

import "bytes"

func readAll(b []byte) (*Log, []Record, error) {
	l, err := NewLog(bytes.NewReader(b))
	if err != nil {
		return nil, nil, err
	}
	var records []Record
	for r, err := range l.Records() {
		if err != nil {
			return l, records, err
		}
		records = append(records, r)
	}
	return l, records, nil
}
