package ingest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"example.com/hopfeed/internal/ingest"
)

func TestProposal(t *testing.T) {
	dir := filepath.Dir(described(t, "",
		"customers.csv", "id,name,born,referrer / 1,ann,1980-01-01, / 2,bob,1990-01-01,1 / 3,cy,1991-01-01,1",
		"orders.csv", "order_id,customer_id,shop_id,quantity,created_at,shipped / 10,1,70,1,1970-01-02,1970-01-05 / 11,1,71,2,1970-01-03, / 12,3,70,3,1970-01-04,",
		"lines.csv", "order_id,customer,price / 10,77,5 / 10,78,6 / 12,79,7",
		"churn_train.csv", "customer_id,date,churned / 1,1970-01-03,0 / 1,1970-01-09,1",
	).From)
	text, _, err := ingest.Propose(t.Context(), ingest.Options{From: dir})
	if err != nil {
		t.Fatal(err)
	}
	for _, evidence := range []string{
		"2 of 2 values are in customers.id", "customer is no reference, despite its name: 0 of 3", "shop_id looks like an id but matches no table",
		"no time of its own, although orders has one", "leaks the future", "shipped is later than that in 1 row", "born does not seem",
	} {
		if !strings.Contains(string(text), evidence) {
			t.Errorf("no comment says %q:\n%s", evidence, text)
		}
	}
	expectLines(t, ingest.Options{From: write(t, "elsewhere.yaml", string(text))},
		"customers:referrer:customers 2>1,3>1", "orders:customer_id:customers 10>1,11>1,12>3",
		"orders 10,11,12 time/date=86400,172800,259200 shop_id=70,71,70 quantity=1,2,3 shipped/date=345600,_,_",
		"lines 0,1,2 time/date=86400,86400,259200 customer=77,78,79 price=5,6,7", "customers:train 1,1 time=172800,691200 churned=0,1")
}

func TestRelBench(t *testing.T) {
	type user struct {
		ID int64 `parquet:"id"`
	}
	type visit struct {
		User  *int64  `parquet:"user,optional"`
		At    int64   `parquet:"at,timestamp(millisecond)"`
		Spent float64 `parquet:"spent"`
	}
	type pick struct {
		User  int64   `parquet:"user"`
		At    int64   `parquet:"at,timestamp(millisecond)"`
		Items []int64 `parquet:"items,list"`
	}
	type churn struct {
		User int64 `parquet:"user"`
		At   int64 `parquet:"at,timestamp(millisecond)"`
		Gone bool  `parquet:"gone"`
	}
	footer := func(key, time, refs string) []parquet.WriterOption {
		return []parquet.WriterOption{
			parquet.KeyValueMetadata("pkey_col", key), parquet.KeyValueMetadata("time_col", time), parquet.KeyValueMetadata("fkey_col_to_pkey_table", refs),
		}
	}
	root, ofUsers := t.TempDir(), footer("null", `"at"`, `{"user": "users"}`)
	writeParquet(t, root+"/db/users.parquet", []user{{0}, {1}}, footer(`"id"`, "null", "{}")...)
	writeParquet(t, root+"/db/visits.parquet", []visit{{new(int64(1)), 5000, 2}, {nil, 6000, 3}}, ofUsers...)
	writeParquet(t, root+"/tasks/churn/train.parquet", []churn{{1, 7000, true}, {1, 8000, false}}, ofUsers...)
	all := []string{"visits 0,1 time/date=5,6 spent=2,3", "visits:user:users 0>1", "users:churn-train 1,1 time=7,8 gone=1,0"}
	expectLines(t, ingest.Options{From: root}, all...)

	writeParquet(t, root+"/tasks/next/val.parquet", []pick{{0, 9000, []int64{1, 0}}, {1, 9000, []int64{1}}})
	for pair := range slices.Chunk([]string{
		"", "tables: {users: {pkey: id, time_col: null, fkeys: {}}, visits: {pkey: null, time_col: at, fkeys: {user: users}}}",
		"tasks/churn", "{kind: forecast, entity_table: users, entity_col: user, time_col: at, target_col: gone}",
		"tasks/next", "{task_type: recommendation, src_entity_table: users, src_entity_col: user, time_col: at, remove_columns: [[visits, spent]]}",
	}, 2) {
		if err := os.WriteFile(filepath.Join(root, pair[0], "manifest.yaml"), []byte(pair[1]), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	expectLines(t, ingest.Options{From: root}, append(all, "says the task next is left out")...)
	expectLines(t, ingest.Options{From: root + "/tasks/next"}, "visits 0,1 time/date=5,6", "users:val 0,1 time=9,9 items=1,0,1,_")
}
