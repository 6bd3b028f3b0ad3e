/* Cuts files into partitions. Programs depend on where the cuts fall (glom, seeded sampling, the
 * number of output files), so each of Spark's ways is followed to the byte. */
#include "fs/input/reader.h"

#include "fs/hadoop_conf.h"
#include "fs/input/files.h"
#include "fs/sequence.h"
#include "fs/store.h"

enum { MAX_PARTITIONS = 10000000 };

/* A last split may be a tenth larger than the others. */
static const double split_slop = 1.1;

#define OLD_API "org.apache.hadoop.mapred."
#define NEW_API "org.apache.hadoop.mapreduce.lib.input."

typedef struct planner {
    const vk_conf *hadoop;
    const vk_input_spec *spec;
    vk_input_layout layout;
    vk_file_infos files;
    int64_t total_size;
    vk_block_locations blocks; /* Of the file `located`. */
    const char *located;
    vk_input_partitions *out;
} planner;

bool vk_input_spec_of_class(const char *class_name, vk_input_spec *spec, vk_error *err)
{
    static const struct {
        const char *old_name, *new_name;
        vk_input_format format;
    } classes[] = {
#define BOTH(name) OLD_API name, NEW_API name
        {BOTH("TextInputFormat"), VK_INPUT_LINES},
        {BOTH("KeyValueTextInputFormat"), VK_INPUT_KEY_VALUE_LINES},
        {BOTH("FixedLengthInputFormat"), VK_INPUT_FIXED_RECORDS},
        {BOTH("SequenceFileInputFormat"), VK_INPUT_SEQUENCE},
#undef BOTH
    };
    for (size_t i = 0; i < VK_COUNT(classes); i++) {
        spec->format = classes[i].format;
        spec->new_api = strcmp(class_name, classes[i].new_name) == 0;
        if (spec->new_api || strcmp(class_name, classes[i].old_name) == 0) return true;
    }
    return vk_fail(err, VK_UNSUPPORTED,
                   "the input format %s needs Java, which Vonk does not run: it has Hadoop's "
                   "TextInputFormat, KeyValueTextInputFormat, FixedLengthInputFormat and "
                   "SequenceFileInputFormat",
                   class_name);
}

static void forget_blocks(planner *self)
{
    VK_EACH (block, &self->blocks) vk_strings_free(&block->hosts);
    VK_VEC_FREE(&self->blocks);
}

/* The hosts of the block that holds the middle of a split. */
static bool find_hosts(planner *self, const vk_file_split *split, vk_strings *hosts, vk_error *err)
{
    const vk_store *store = vk_store_of(split->path);
    if (!store->locate) return true;
    if (self->located != split->path) {
        forget_blocks(self);
        self->located = split->path;
        if (!store->locate(self->hadoop, split->path, &self->blocks, err)) return false;
    }
    size_t low = 0, high = self->blocks.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (self->blocks.items[middle].offset <= (split->start + split->end) / 2)
            low = middle;
        else
            high = middle;
    }
    if (!high) return true;
    VK_EACH (host, &self->blocks.items[low].hosts) VK_PUSH(hosts, vk_strdup(*host));
    return true;
}

static bool too_many(vk_error *err)
{
    return vk_fail(err, VK_LIMIT, "the input would have more than %d partitions", MAX_PARTITIONS);
}

/* A partition prefers the hosts of its first split. */
static bool add_split(planner *self, const vk_file_split *split, bool opens_partition,
                      vk_error *err)
{
    if (opens_partition && self->out->count == MAX_PARTITIONS) return too_many(err);
    if (opens_partition) VK_PUSH(self->out, (vk_input_partition){0});
    vk_input_partition *partition = &VK_LAST(self->out);
    if (opens_partition) vk_layout_encode(&self->layout, &partition->encoded);
    vk_file_split_encode(split, &partition->encoded);
    partition->size += split->end - split->start;
    return !opens_partition || find_hosts(self, split, &partition->hosts, err);
}

static bool can_split(vk_input_format format, const char *path)
{
    if (format == VK_INPUT_SEQUENCE || format == VK_INPUT_PICKLES) return true;
    vk_codec codec = vk_codec_of_path(path);
    return codec == VK_CODEC_NONE || (codec == VK_CODEC_BZIP2 && format != VK_INPUT_FIXED_RECORDS);
}

static int64_t split_size(const planner *self, const vk_file_info *file)
{
    const vk_input_spec *spec = self->spec;
    const vk_conf *hadoop = self->hadoop;
    int64_t least = VK_MAX(vk_conf_int(hadoop, VK_SET_SPLIT_MIN), 1);
    if (spec->format == VK_INPUT_SEQUENCE || spec->format == VK_INPUT_PICKLES)
        least = VK_MAX(least, VK_SYNC_INTERVAL);
    int64_t goal = self->total_size / VK_MAX(spec->min_partitions, 1);
    if (spec->new_api || self->layout.key_is_index)
        goal = vk_conf_has(hadoop, VK_SET_SPLIT_MAX) ? vk_conf_int(hadoop, VK_SET_SPLIT_MAX)
                                                     : INT64_MAX;
    int64_t block = vk_fs_local_path(file->path) ? vk_conf_int(hadoop, VK_SET_LOCAL_BLOCK_SIZE)
                                                 : file->block_size;
    int64_t size = VK_MAX(least, VK_MIN(goal, block));
    int64_t unit = self->layout.key_is_index ? self->layout.record_length : 1;
    return VK_MAX(size / unit, 1) * unit;
}

/* Hadoop's FileInputFormat: each split of each file is a partition. */
static bool plan_splits(planner *self, vk_error *err)
{
    bool keeps_empty = !vk_conf_bool(self->hadoop, VK_SET_IGNORE_EMPTY_SPLITS);
    VK_EACH (file, &self->files) {
        int64_t size =
            can_split(self->spec->format, file->path) ? split_size(self, file) : INT64_MAX;
        if (file->size / size > MAX_PARTITIONS) return too_many(err);
        vk_file_split split = {file->path, 0, 0, file->size, file->version};
        for (bool more = file->size > 0 || keeps_empty; more; more = split.end < file->size) {
            split.start = split.end;
            int64_t left = file->size - split.start;
            split.end += (double)left / (double)size > split_slop ? size : left;
            if (!add_split(self, &split, true, err)) return false;
        }
    }
    return true;
}

/* A core's share of the input, where opening a file counts as `open_cost` bytes. */
static int64_t share_of_core(const planner *self, size_t files, int64_t cores, int64_t open_cost,
                             int64_t most)
{
    double total = (double)self->total_size + (double)files * (double)open_cost;
    double share = VK_MAX(total / (double)VK_MAX(cores, 1), (double)open_cost);
    return share < (double)most ? VK_MAX((int64_t)share, 1) : most;
}

static bool add_whole_file(planner *self, const vk_file_info *file, bool opens_partition,
                           vk_error *err)
{
    return add_split(self, &(vk_file_split){file->path, 0, file->size, file->size, file->version},
                     opens_partition, err);
}

/* Hadoop's CombineFileInputFormat: whole files, until a partition has reached its size. A last
 * partition takes the files that are left over, and all the empty ones. */
static bool plan_whole_files(planner *self, vk_error *err)
{
    const vk_input_spec *spec = self->spec;
    int64_t wanted = VK_MAX(spec->min_partitions, 1);
    int64_t goal = self->total_size / wanted + (self->total_size % wanted != 0);
    if (spec->format == VK_INPUT_WHOLE_BINARY)
        goal = share_of_core(self, self->files.count, VK_MAX(spec->parallelism, wanted),
                             vk_conf_int(self->hadoop, VK_SET_BINARY_OPEN_COST),
                             vk_conf_int(self->hadoop, VK_SET_BINARY_MAX_PARTITION));
    const vk_file_info *files = self->files.items;
    size_t first = 0;
    int64_t held = 0;
    for (size_t i = 0; i < self->files.count; i++) {
        held += files[i].size;
        if (held == 0 || held < goal) continue;
        for (bool opens = true; first <= i; first++) {
            if (!files[first].size) continue;
            if (!add_whole_file(self, &files[first], opens, err)) return false;
            opens = false;
        }
        held = 0;
    }
    bool opens = true;
    for (size_t i = 0; i < self->files.count; i++) {
        if (i < first && files[i].size) continue;
        if (!add_whole_file(self, &files[i], opens, err)) return false;
        opens = false;
    }
    return true;
}

typedef struct ranked_split {
    vk_file_split split;
    size_t rank;
} ranked_split;

static int largest_first(const void *left, const void *right)
{
    const ranked_split *a = left, *b = right;
    int64_t a_size = a->split.end - a->split.start, b_size = b->split.end - b->split.start;
    if (a_size != b_size) return a_size > b_size ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Spark SQL: equal splits, sorted by size and then packed. */
static bool plan_sql(planner *self, vk_error *err)
{
    size_t files = 0;
    VK_EACH (file, &self->files) files += file->size > 0;
    int64_t open_cost = VK_MIN(vk_conf_int(self->hadoop, VK_SET_SQL_OPEN_COST), INT64_MAX / 4);
    int64_t most = share_of_core(self, files, self->spec->parallelism, open_cost,
                                 vk_conf_int(self->hadoop, VK_SET_SQL_MAX_PARTITION));
    if (self->total_size / most > MAX_PARTITIONS) return too_many(err);
    VK_VEC(ranked_split) splits = {0};
    VK_EACH (file, &self->files) {
        int64_t size = can_split(VK_INPUT_SQL_LINES, file->path) ? most : file->size;
        for (vk_file_split split = {file->path, 0, 0, file->size, file->version};
             split.end < file->size;) {
            split.start = split.end;
            split.end += VK_MIN(size, file->size - split.start);
            VK_PUSH(&splits, (ranked_split){split, splits.count});
        }
    }
    VK_SORT(&splits, largest_first);
    bool ok = true;
    int64_t cost = 0;
    VK_EACH (next, &splits) {
        int64_t size = next->split.end - next->split.start;
        bool opens = !self->out->count || cost > most - size;
        cost = (opens ? 0 : cost) + size + open_cost;
        ok = ok && add_split(self, &next->split, opens, err);
    }
    VK_VEC_FREE(&splits);
    return ok;
}

static bool choose_layout(planner *self, vk_error *err)
{
    const vk_input_spec *spec = self->spec;
    const char *delimiter = vk_conf_text(self->hadoop, VK_SET_RECORD_DELIMITER);
    const char *separator = vk_conf_text(self->hadoop, VK_SET_KEY_SEPARATOR);
    bool fixed = spec->format == VK_INPUT_FIXED_RECORDS;
    self->layout = (vk_input_layout){
        .format = spec->format,
        .delimiter = spec->delimiter.size || !delimiter ? spec->delimiter : vk_bytes_of(delimiter),
        .key_separator = separator && *separator ? (uint8_t)*separator : '\t',
        .line_limit = vk_conf_int(self->hadoop, VK_SET_LINE_LIMIT),
        .key_is_index = fixed && spec->record_length != 0,
        .ignore_missing = vk_conf_bool(self->hadoop, VK_SET_IGNORE_MISSING_FILES),
        .ignore_corrupt = vk_conf_bool(self->hadoop, VK_SET_IGNORE_CORRUPT_FILES),
        .allows_binary = spec->allows_binary,
    };
    if (spec->format == VK_INPUT_KEY_VALUE_LINES && self->layout.key_separator >= 0x80)
        return vk_fail(err, VK_INVALID, "%s must be an ASCII character",
                       vk_settings[VK_SET_KEY_SEPARATOR].key);
    if (!fixed) return true;
    int64_t length = self->layout.key_is_index ? spec->record_length
                                               : vk_conf_int(self->hadoop, VK_SET_RECORD_LENGTH);
    self->layout.record_length = length;
    return (length > 0 && length <= (int64_t)VK_INPUT_MAX_ENTRY) ||
           vk_fail(err, VK_INVALID, "the record length must be from 1 byte to 2 GiB, not %lld",
                   (long long)length);
}

static bool plan(planner *self, vk_error *err)
{
    VK_EACH (file, &self->files) self->total_size += file->size;
    switch (self->spec->format) {
    case VK_INPUT_WHOLE_TEXT:
    case VK_INPUT_WHOLE_BINARY: return plan_whole_files(self, err);
    case VK_INPUT_SQL_LINES: return plan_sql(self, err);
    default: return plan_splits(self, err);
    }
}

bool vk_input_plan(const vk_conf *conf, const vk_input_spec *spec, vk_input_partitions *out,
                   vk_error *err)
{
    vk_error own;
    vk_conf hadoop = {0};
    planner self = {.hadoop = &hadoop, .spec = spec, .out = out};
    bool ok = vk_hadoop_conf(conf, &hadoop, &own) && choose_layout(&self, &own) &&
              vk_input_files(&hadoop, spec, &self.files, &own) && plan(&self, &own);
    if (!ok) vk_input_partitions_free(out);
    forget_blocks(&self);
    vk_file_infos_free(&self.files);
    vk_conf_free(&hadoop);
    return vk_error_unless(ok, &own, err);
}

void vk_input_partitions_free(vk_input_partitions *partitions)
{
    VK_EACH (partition, partitions) {
        vk_buf_free(&partition->encoded);
        vk_strings_free(&partition->hosts);
    }
    VK_VEC_FREE(partitions);
}
