-- A few seconds of sqlite3's parser, virtual machine, B-trees and sorter, all in memory.
CREATE TABLE t(a INTEGER PRIMARY KEY, b, c);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
INSERT INTO t SELECT i, (i * 7919) % 100003, printf('%08x', i * 2654435761 % 4294967296) FROM n;
CREATE INDEX by_b ON t(b, c);
SELECT count(*), max(c) FROM (SELECT b, group_concat(c) AS c FROM t GROUP BY b ORDER BY c);
SELECT count(*) FROM t AS x JOIN t AS y ON x.b = y.a WHERE y.c LIKE '%a%';
