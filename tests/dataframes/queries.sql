-- Each line is an expression over the table t of programs/queries.py, or a whole query.
i + l
i / 2
i div 2
i % 3
-i
m * m
m / 3
m + d
m / i
f + 1
f * d
abs(i)
d / 0
i / 0
2147483647 + abs(i)
9223372036854775807 + abs(l)
2147483647 * i
round(d)
round(d, 1)
round(m, 1)
round(l, -1)
round(f, 1)
round(1.005d + i - i, 2)
bround(d)
floor(d)
ceil(d)
floor(m, 1)
ceil(m, 1)
floor(d, 1)
ceil(l, -1)
pow(i, 2)
sqrt(i)
log(i)
log(2, i)
log10(i)
log2(i)
log1p(i)
exp(i)
pmod(i, 3)
sign(d)
greatest(i, l, 0)
least(d, f)
int(d)
int(m)
bigint(f)
string(d)
string(d * 1e10)
string(d / 1e6)
string(f)
string(m)
string(b)
string(t)
string(day)
string(a)
string(r)
string(p)
int(n)
double(n)
int(' 12 ')
double(' 1.5 ')
int('1.5')
try_cast(s as int)
try_cast('1.5' as int)
try_cast(n as decimal(4, 1))
boolean('yes')
boolean(i)
int(b)
bigint(t)
double(t)
timestamp(l)
date(t)
timestamp(day)
date('2024-1-5')
date('2024-01-05 10:00:00')
timestamp('2024-01-05T10:00:00+02:00')
cast(d as decimal(4, 0))
n + 1
n * 1.5
n > 5
n = 12
n > i
i = d
i in (1, null)
n in (12, 3)
day > '2024-01-01'
t > '2024-02-29'
t between '2000-01-01' and '2030-01-01'
d <=> null
double('nan') = double('nan')
double('nan') > d
0.0d = -0.0d
coalesce(i, d)
coalesce(s, 'none')
nvl(i, 0)
nullif(i, 1)
nanvl(d, 0)
if(b, i, d)
case when i > 0 then 'up' when i < 0 then 'down' end
case when i != 0 then 10 / i end
isnan(d)
concat(s, n)
concat(s, i, d)
s || '!'
concat_ws('-', s, n)
concat_ws('-', w)
concat_ws('-', i, d, a)
length(s)
length(i)
upper(s)
lower(s)
initcap(s)
trim(s)
ltrim(s)
substring(s, 2, 3)
substring(s, 0, 3)
substring(s, -3, 2)
substring(s, -30, 28)
substring(day, 1, 4)
substr(l, 1, 1)
left(s, 2)
right(s, 2)
left(s, -1)
lpad(s, 4, '*')
lpad(i, 4, '0')
rpad(s, 14, 'ab')
reverse(s)
repeat(n, 2)
instr(s, 'l')
locate('l', s, 4)
replace(s, 'l', 'L')
replace(s, '', 'x')
translate(s, 'lo', '0')
split(s, ' ')
split(s, '')
split(s, '\\s+')
split(s, '[,l]', 2)
split(s, '\\W+')
split(s, ' ')[0]
split_part(s, ' ', -1)
substring_index(s, 'l', 2)
s like 'H%'
s like '%\\_%'
s ilike 'h%'
s rlike '^\\w+$'
s rlike '\\d'
regexp_extract(s, '(\\w+) (\\w+)', 2)
regexp_extract(s, '[a-z]+', 0)
regexp_extract(s, '(x)?l', 1)
regexp_extract_all(s, '(\\w)l', 1)
regexp_replace(s, '[^a-zA-Z]', '')
regexp_replace(s, '(l+)', '<$1>')
regexp_replace(s, '(l+)', '$1x')
regexp_replace(s, '\\W', '_')
regexp_replace(s, '\\p{Punct}', '')
regexp_replace(s, 'l(?=o)', 'L')
regexp_replace(s, 'l', '\\$')
contains(s, 'l')
startswith(s, 'H')
format_number(d * 1000, 1)
format_string('%s %05d %.2f', s, i, d)
ascii(s)
base64(s)
hex(i)
hex(s)
md5(s)
sha1(s)
sha2(s, 256)
crc32(s)
hash(i)
hash(l)
hash(s)
hash(d, f, b, day, t, m)
hash(a, r)
xxhash64(i, l, s, d)
levenshtein(s, 'Hello')
soundex(s)
year(day)
month(t)
dayofweek(day)
weekday(day)
dayofyear(day)
weekofyear(day)
quarter(day)
hour(t)
second(t)
year('2024-03-01 10:00:00')
date_add(day, i)
date_sub(day, 1)
day + 1
day - day
t - t
datediff(day, '2024-01-01')
datediff(t, day)
add_months(day, 12)
months_between(t, day)
months_between(day, '2000-01-31')
last_day(day)
next_day(day, 'Mon')
trunc(day, 'MM')
trunc(day, 'week')
date_trunc('hour', t)
date_trunc('month', day)
day + interval 1 month
t + interval 90 minutes
t - interval 1 day
date_format(t, 'yyyy-MM-dd HH:mm:ss.SSS')
date_format(day, 'E EEEE MMM MMMM d/M/yy')
date_format(t, 'h:mm a, D, Q')
to_date(t)
to_date('05/01/2024', 'dd/MM/yyyy')
to_date('1/5/2024', 'M/d/yyyy')
to_date('20240105', 'yyyyMMdd')
to_date('05-Jan-24', 'dd-MMM-yy')
to_date('05-Jan-99', 'dd-MMM-yy')
to_date('2024-01', 'yyyy-MM')
to_date('2024-02-30')
to_timestamp('01/Aug/1995:00:00:01 -0400', 'dd/MMM/yyyy:HH:mm:ss Z')
to_timestamp('1/5/2024 3:04 PM', 'M/d/yyyy h:mm a')
try_to_timestamp(s)
unix_timestamp(t)
unix_timestamp(day)
unix_timestamp('2024-01-05 10:00:00')
from_unixtime(l)
from_unixtime(l, 'yyyy')
from_utc_timestamp(t, 'Asia/Tokyo')
to_utc_timestamp(t, 'America/New_York')
timestampdiff(day, day, t)
extract(second from t)
size(a)
a[0]
a[5]
get(a, 5)
element_at(a, -1)
try_element_at(a, 9)
array_contains(a, 2)
array_contains(a, 9)
array_position(a, 1)
array_distinct(a)
sort_array(a)
sort_array(a, false)
array_sort(a)
array_max(a)
array_join(w, ',')
array_remove(a, 1)
array_union(a, array(7))
array_intersect(a, array(1, 3, null))
array_except(a, array(1))
arrays_overlap(a, array(9))
arrays_zip(a, w)
array_append(a, 5)
array_compact(a)
concat(a, a)
flatten(array(a, a))
slice(a, 2, 5)
sequence(i, 2)
reverse(a)
array(i, d)
transform(a, x -> x + i)
transform(a, (x, k) -> k)
filter(a, x -> x > 1)
exists(a, x -> x > 2)
forall(a, x -> x > 0)
aggregate(a, 0, (x, y) -> x + coalesce(y, 0))
zip_with(a, w, (x, y) -> concat(y, x))
p['a']
p['no']
map_keys(p)
map_values(p)
map_entries(p)
map_concat(p, map('z', 0))
map_from_arrays(array(1), array(s))
map_filter(p, (k, v) -> v > 1)
transform_values(p, (k, v) -> v + 1)
map(1, 1, 1, 2)
r.x
struct(i, s)
named_struct('q', d)
to_json(struct(i, d, s, day, t, m, a, p, r))
from_json(j, 'a int, b array<string>, c struct<d: double>')
get_json_object(j, '$.a')
get_json_object(j, '$.b')
get_json_object(j, '$.b[1]')
get_json_object(j, '$.b[*]')
get_json_object(j, '$.c.d')
get_json_object(j, '$.c')
count(*)
count(i)
count(distinct b)
count(distinct i, s)
count(i, s)
sum(i)
sum(m)
sum(f)
sum(n)
avg(i)
avg(m)
avg(n)
min(s)
max(d)
max(day)
max(a)
stddev(i)
stddev_pop(d)
variance(l)
skewness(i)
kurtosis(i)
corr(i, d)
covar_samp(i, d)
median(i)
median(m)
percentile(i, 0.25)
percentile_approx(i, 0.5)
percentile_approx(d, array(0.25, 0.75))
approx_count_distinct(s)
first(i)
last(i)
last(i, true)
collect_list(i)
sort_array(collect_set(b))
max_by(s, i)
min_by(s, d)
count_if(b)
bool_and(b)
sum(i) filter (where b)
SELECT sum(i), count(i), avg(d), max(s), collect_list(i), stddev(i) FROM t WHERE false
SELECT id, stddev(i), var_samp(d), corr(i, d), skewness(i) FROM t GROUP BY id ORDER BY id
SELECT sum(9223372036854775807) FROM t
SELECT i FROM t ORDER BY i
SELECT i FROM t ORDER BY i DESC
SELECT s FROM t ORDER BY s DESC NULLS FIRST
SELECT id FROM t ORDER BY a, id
SELECT x FROM VALUES (double('nan')), (1d), (double('inf')), (null), (-0.0d) v(x) ORDER BY x
SELECT count(*) FROM VALUES (0.0d), (-0.0d) v(x) GROUP BY x
SELECT b, count(*), grouping(b) FROM t GROUP BY ROLLUP(b) ORDER BY 3, 1
SELECT b, i > 0, count(*) FROM t GROUP BY CUBE(b, i > 0) ORDER BY 1, 2, 3
SELECT b, count(*) c FROM t GROUP BY ALL HAVING c > 1
SELECT id, row_number() OVER w, rank() OVER w, dense_rank() OVER w, ntile(2) OVER w FROM t WINDOW w AS (ORDER BY i) ORDER BY id
SELECT id, percent_rank() OVER w, cume_dist() OVER w, lag(i) OVER w, lead(i, 1, 0) OVER w FROM t WINDOW w AS (ORDER BY id) ORDER BY id
SELECT id, sum(i) OVER (ORDER BY b), avg(d) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM t ORDER BY id
SELECT id, last(i, true) OVER (ORDER BY id), first(s) OVER (PARTITION BY b ORDER BY id), count(*) OVER () FROM t ORDER BY id
SELECT id, sum(l) OVER (ORDER BY i RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING), collect_list(i) OVER (ORDER BY id) FROM t ORDER BY id
SELECT id, explode(a) FROM t
SELECT id, explode_outer(a) FROM t
SELECT id, posexplode(w) FROM t
SELECT id, k, v FROM t LATERAL VIEW explode(p) AS k, v
SELECT id, json_tuple(j, 'a', 'b') FROM t
SELECT x.id, y.id FROM t x JOIN t y ON x.b = y.b AND x.id < y.id
SELECT x.id, y.id FROM t x FULL JOIN t y ON x.i = y.id ORDER BY 1, 2
SELECT x.id, y.id FROM t x JOIN t y ON x.i <=> y.i ORDER BY 1
SELECT * FROM (SELECT id, i FROM t) LEFT JOIN (SELECT l, i FROM t) USING (i) ORDER BY id
SELECT id FROM t WHERE id NOT IN (SELECT i FROM t)
SELECT id FROM t x WHERE EXISTS (SELECT 1 FROM t WHERE i = x.id) ORDER BY id
SELECT id, (SELECT count(*) FROM t y WHERE y.b = x.b) FROM t x ORDER BY id
SELECT b FROM t EXCEPT ALL SELECT true ORDER BY 1
SELECT b FROM t INTERSECT ALL SELECT true ORDER BY 1
SELECT b FROM t INTERSECT SELECT null
SELECT i FROM t UNION SELECT d FROM t ORDER BY 1
SELECT DISTINCT b FROM t ORDER BY b
SELECT * FROM (SELECT b, i, id FROM t) PIVOT (sum(id) FOR i IN (1, 0)) ORDER BY b
SELECT window(t, '1 hour').start, count(*) FROM t GROUP BY window(t, '1 hour') ORDER BY 1
s rlike 'h\\w'
try_to_date(s)
collect_list(i) over (order by id)
approx_count_distinct(i, 0.01)
case when b then 1.0 else d end
SELECT * FROM VALUES (0.5), (pi()) v(x)
cast(d / 1e6 as string)
concat_ws('-', t, d * 1e9)
floor(d + 0.067, 1)
histogram_numeric(l, 2)
try_parse_url('inva lid://h/p?q=1', 'QUERY')
schema_of_csv('"1","a"')
from_json('{a: 1}', 'a int', map('allowUnquotedFieldNames', 'true'))
try_avg(cast(repeat('1', 38) as decimal(38, 0)))
round(-0.004d + i - i, 2)
round(d * 1e20, 2)
SELECT cast(d as string), count(*) FROM t GROUP BY cast(d as string) ORDER BY 1
SELECT get_json_object(j, '$.a') a, round(avg(d), 1) FROM t GROUP BY get_json_object(j, '$.a') ORDER BY a
SELECT id, CASE WHEN i > 0 THEN 0 ELSE CASE WHEN b THEN d ELSE 1 END END / 2 FROM t
SELECT x, i * 2 FROM (SELECT 1 x, i FROM t UNION ALL SELECT 2, d FROM t) ORDER BY 1, 2
-- Overflow, and the types of arithmetic
-2147483647 - abs(i)
1024 * 1024 * 1024 * 4
l * l * l
tinyint(100) + tinyint(id * 10)
smallint(id) * smallint(20000)
-(-2147483647 - abs(sign(i)::int))
abs(-9223372036854775807 - bigint(id = 1))
sum(l + 9223372030000000000) over (order by id)
transform(a, x -> x * 2147483647)
SELECT id FROM t WHERE id * 2147483647 > 0
SELECT i * 2147483647 FROM t GROUP BY i * 2147483647
i + 1 - id * 2, l * i, -i * -2, 7 - i - 1, 7 - (i - 1), i * 4 / 2 * 3, l div 2 + 1, i % 2 + 1
1e-2 + i, .5 * i, r.x + p['a'] * 2, case when b then i else -1 end * 2, if(b, i, d) + 1, n + 1
day + 1, day - interval 1 day + 1, date '2020-01-01' - id, lag(i, 1 + 1) over (order by id) + 1
SELECT x + 1 FROM (SELECT 1 x UNION ALL SELECT 2.5d) ORDER BY 1
SELECT sum(x), sum(x + 1) FROM (SELECT sum(x) / 2 x FROM (SELECT l x FROM t) WHERE x + 1 > 0)
SELECT (id % 2 + 1) * 2, sum(l) FROM t GROUP BY id % 2 + 1 HAVING sum(l) > -99 ORDER BY sum(l)
SELECT id + 1, count(*) * 2 FROM t GROUP BY t.id + 1 ORDER BY 1
SELECT sum(DISTINCT l), sum(l) FILTER (WHERE b), sum(i) + 1, sum(l * 2) FROM t
SELECT t.*, 2 * id FROM (SELECT id FROM t) t ORDER BY id LIMIT 1 + 1
sum(l) over (order by id rows between 1 preceding and current row)
f * i, l - f, f + m, f % 2, f + f, round(f * 3, 2)
day - date '2020-01-01', cast(day - date '2020-01-01' as int), string(day - date '2020-01-01')
SELECT bigint(x), x > interval 9 days FROM (SELECT day - date '2020-01-01' x FROM t)
day + (day - date '2020-01-01')
-- Nulls within what is compared
SELECT min_by(id, struct(i, id)), max_by(id, struct(i, id)), max_by(id, struct(b, r)) FROM t
SELECT min_by(id, a), max_by(id, a) FROM t
SELECT min_by(id, a), max_by(id, a) FROM t WHERE id <> 2
min(r) over (), max(struct(i, id)) over (order by id)
min(a) over (), max(a) over (order by id)
max(struct(i, id)) over (order by id rows between 1 preceding and current row)
