// The member of member.rs on Cyclone DDS, with its default settings: cyclone INDEX SIZE.

#include <dds/dds.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "count.h"

enum { OWN_TOPICS = 9 };

static dds_return_t checked(dds_return_t outcome) {
    if (outcome < 0) {
        fprintf(stderr, "Cyclone DDS: %s\n", dds_strretcode(outcome));
        exit(1);
    }
    return outcome;
}

static dds_entity_t topic(dds_entity_t participant, int number, int owner) {
    char name[64] = "shared";
    if (number < OWN_TOPICS) {
        snprintf(name, sizeof name, "topic_%d_%d", owner, number);
    }
    return checked(dds_create_topic(participant, &Count_desc, name, NULL, NULL));
}

static void wait_for_matches(dds_entity_t participant, dds_entity_t writer, dds_entity_t reader, uint32_t count) {
    dds_entity_t waitset = checked(dds_create_waitset(participant));
    checked(dds_set_status_mask(writer, DDS_PUBLICATION_MATCHED_STATUS));
    checked(dds_set_status_mask(reader, DDS_SUBSCRIPTION_MATCHED_STATUS));
    checked(dds_waitset_attach(waitset, writer, 0));
    checked(dds_waitset_attach(waitset, reader, 0));
    for (;;) {
        dds_publication_matched_status_t readers;
        dds_subscription_matched_status_t writers;
        checked(dds_get_publication_matched_status(writer, &readers));
        checked(dds_get_subscription_matched_status(reader, &writers));
        if (readers.current_count >= count && writers.current_count >= count) {
            checked(dds_delete(waitset));
            return;
        }
        if (checked(dds_waitset_wait(waitset, NULL, 0, DDS_SECS(120))) == 0) {
            checked(DDS_RETCODE_TIMEOUT);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        return 2;
    }
    int index = atoi(argv[1]), size = atoi(argv[2]);
    setlinebuf(stdout);
    int gate = open(getenv("FLEET_GATE"), O_RDONLY);
    puts("ready");
    checked(flock(gate, LOCK_SH));

    dds_entity_t participant = checked(dds_create_participant(0, NULL, NULL));
    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_MSECS(100));
    dds_qset_history(qos, DDS_HISTORY_KEEP_LAST, 10);
    dds_entity_t writers[OWN_TOPICS + 1], readers[OWN_TOPICS + 1];
    for (int number = 0; number <= OWN_TOPICS; number++) {
        int source = (index + number + 1) % size;
        writers[number] = checked(dds_create_writer(participant, topic(participant, number, index), qos, NULL));
        readers[number] = checked(dds_create_reader(participant, topic(participant, number, source), qos, NULL));
    }
    for (int number = 0; number <= OWN_TOPICS; number++) {
        wait_for_matches(participant, writers[number], readers[number], number < OWN_TOPICS ? 1 : size);
    }
    puts("discovered");
    pause();
}
